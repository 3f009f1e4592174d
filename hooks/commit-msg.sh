# A subject of plain letters has no number to claim.
tabs_idle=
if { IFS= read -r tabs_line <"$1"; } 2>/dev/null; then
  case $tabs_line in
  "" | [\ .,:\;\(\)/_\'-]* | *[!abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ\ .,:\;\(\)/_\'-]*) ;;
  *) tabs_idle=1 ;;
  esac
fi
