#!/bin/sh
# Git runs this as core.fsmonitor, before it changes any file. `tabs uninstall` removes it.
tabs=@TABS@ theirs=@THEIRS@ words=
@PASSED@if [ -x "$tabs" ]; then
  # Where /proc shows git's words, which `read` runs together, the commonest harmless ones start no program.
  [ -n "$theirs" ] || { read -r words </proc/$PPID/cmdline; } 2>/dev/null
  case $words in
  gitstatus | gitstatus-* | gitdiff | gitdiff-* | gitadd[-.]* | git--no-optional-locksstatus-*) exit 1 ;;
  gitcommit*) if tabs_passed "${0%/*}"; then exit 1; fi ;;
  esac
  exec "$tabs" git-hook tripwire "${0%/tabs/tripwire}" "$theirs" "$@"
fi
echo "tabs: $tabs is gone, so nothing guards this repository; reinstall it and run: tabs doctor --fix" >&2
echo "tabs: or, to do without it, run: git config --unset core.fsmonitor" >&2
exit 1
