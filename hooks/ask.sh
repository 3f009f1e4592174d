@FIND@# Exit 3 is a refusal. Any other failure must leave git usable.
tabs_status=0
[ -n "$tabs_idle" ] && [ -z "${TABS_PROBE-}" ] || { tabs_find && "$tabs_binary" git-hook @HOOK@ "$@"; } || tabs_status=$?
case $tabs_status in
0) ;;
3) exit 1 ;;
*) echo "tabs: its @HOOK@ check could not run and was skipped; to repair it, run: tabs doctor --fix" >&2 ;;
esac
