#!/bin/sh
# Git runs this as core.fsmonitor, before it changes any file. `tabs uninstall` removes it.
tabs=@TABS@
if [ -x "$tabs" ]; then
  exec "$tabs" git-hook tripwire "${0%/tabs/tripwire}" @THEIRS@ "$@"
fi
echo "tabs: $tabs is gone, so nothing guards this repository; reinstall it and run: tabs doctor --fix" >&2
echo "tabs: or, to do without it, run: git config --unset core.fsmonitor" >&2
exit 1
