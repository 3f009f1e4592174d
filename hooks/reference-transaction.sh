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
    # Where /proc shows git's words, which `read` runs together, two commands are passed here.
    tabs_line=
    { read -r tabs_line </proc/$PPID/cmdline; } 2>/dev/null || :
    case $tabs_line in
    # A commit loses no content. But soon after a landing, it may have been made from the index as that was before.
    gitcommit | gitcommit-*) [ ! -e "${GIT_DIR:-.git}/tabs-landed" ] ;;
    # Packing may delete loose refs while the pack that it wrote is in place.
    gitpack-refs*) [ "${0%/*}/../packed-refs" -ef "${0%/*}/../tabs/passed-pack/$PPID" ] ;;
    *) false ;;
    esac || { tabs_find && "$tabs_binary" git-hook @HOOK@; } <<TABS_REFS || tabs_status=$?
$tabs_refs
TABS_REFS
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
