# Lets `tabs enter`, `tabs cd` and `tabs leave` change this shell's folder and variables.
tabs() {
  local tabs_script tabs_status=0
  case " $* " in
  *" enter "* | *" leave "* | *" cd "*) ;;
  *) @TABS@ "$@"; return ;;
  esac
  tabs_script=$(mktemp) || return
  @TABS@ --shell posix --shell-script "$tabs_script" "$@" || tabs_status=$?
  . "$tabs_script"
  command rm -f "$tabs_script"
  return "$tabs_status"
}
