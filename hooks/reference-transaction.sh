@FIND@if [ "$1" = prepared ] && [ -z "${TABS_UNGUARDED-}" ] && IFS= read -r tabs_refs; then
  # Builtins suffice for the usual one or two lines, and so most calls start no process.
  if IFS= read -r tabs_line; then
    tabs_refs="$tabs_refs
$tabs_line"
    IFS= read -r tabs_line && tabs_refs="$tabs_refs
$(printf '%s\n' "$tabs_line"; cat)"
  fi
  tabs_status=0
  case "$tabs_refs
" in *" refs/heads/"* | *" HEAD
"* | *" refs/stash
"*)
    # A commit loses no content. Where /proc shows git's words, which `read` runs together, it is passed here.
    tabs_line=
    # Soon after a landing, it may have been made from the index as that was before.
    [ -e "${GIT_DIR:-.git}/tabs-landed" ] || { read -r tabs_line </proc/$PPID/cmdline; } 2>/dev/null || :
    case $tabs_line in gitcommit | gitcommit-*) ;; *)
      # Packing may delete loose refs while the pack that it wrote is in place.
      { [ "${tabs_line#gitpack-refs}" != "$tabs_line" ] && [ "${0%/*}/../packed-refs" -ef "${0%/*}/../tabs/passed-pack/$PPID" ]; } ||
        { tabs_find && "$tabs_binary" git-hook @HOOK@; } <<TABS_REFS || tabs_status=$?
$tabs_refs
TABS_REFS
    esac
  esac
  case $tabs_status in
  0) ;;
  3) exit 1 ;;
  *) echo "tabs: its @HOOK@ check could not run and was skipped; to repair it, run: tabs doctor --fix" >&2 ;;
  esac
  # The rest of this script gets the same input.
  exec <<TABS_REFS
$tabs_refs
TABS_REFS
fi
