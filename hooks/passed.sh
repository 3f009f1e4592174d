# tabs leaves a pass for a command that needs no further look: its pid and start time, as /proc has them.
tabs_passed() {
  { read -r tabs_pid tabs_start <"$1/commit-pass" && read -r tabs_stat </proc/$PPID/stat; } 2>/dev/null &&
    case $tabs_stat in "$tabs_pid ("*" $tabs_start "*) ;; *) false ;; esac
}
