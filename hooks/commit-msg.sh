# A subject of one line of plain letters has no number to claim.
tabs_idle=
if { IFS= read -r tabs_line && { IFS= read -r tabs_more || :; [ -z "$tabs_more" ]; }; } 2>/dev/null <"$1"; then
  case $tabs_line in
  "" | [\ .,:\;\(\)/_\'-]* | *[!abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ\ .,:\;\(\)/_\'-]*) ;;
  *) tabs_idle=1 ;;
  esac
fi
