tabs_refs=$(cat)
@FIND@tabs_status=0
[ -n "${TABS_UNGUARDED-}" ] || { tabs_find && "$tabs_binary" git-hook @HOOK@; } <<TABS_REFS || tabs_status=$?
$tabs_refs
TABS_REFS
case $tabs_status in
0) ;;
3) exit 1 ;;
*) echo "tabs: its @HOOK@ check could not run and was skipped; to repair it, run: tabs doctor --fix" >&2 ;;
esac
if [ -n "$tabs_refs" ]; then
  # Git LFS adds its hook only where there is none, and without it a push would leave the large files behind.
  if { [ -d "$(git rev-parse --git-common-dir)/lfs/objects" ] || git config lfs.storage; } >/dev/null &&
    { command -v git-lfs || git config filter.lfs.clean; } >/dev/null && ! grep -q 'lfs pre[-]push' "$0"; then
    printf '%s\n' "$tabs_refs" | git lfs "@HOOK@" "$@" || exit 1
  fi
  # The rest of this script gets the same input.
  exec <<TABS_REFS
$tabs_refs
TABS_REFS
fi
