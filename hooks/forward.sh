# Runs the hook that core.hooksPath named before tabs took its place.
tabs_hooks=@THEIRS@
# A folder that git does not track, such as .husky/_, exists in the shared tree only.
[ -d "$tabs_hooks" ] || tabs_hooks=@SHARED_THEIRS@
# So does the helper folder that husky 8's tracked hooks read.
[ -d "$tabs_hooks/_" ] || [ ! -d @SHARED_THEIRS@/_ ] || tabs_hooks=@SHARED_THEIRS@
@OWN@[ -x "$tabs_hooks/@HOOK@" ] || exit 0
exec "$tabs_hooks/@HOOK@" "$@"
