# An upgrade may have removed the folder that tabs was in.
tabs_find() {
  tabs_binary=@TABS@
  [ ! -x "$tabs_binary" ] || return 0
  echo "tabs: $tabs_binary is gone and could not run, so git-tabs is tried; to repair it, run: tabs doctor --fix" >&2
  tabs_binary=$(command -v git-tabs)
}
