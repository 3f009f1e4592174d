#!/bin/sh
# Git runs this as core.fsmonitor, before it changes any file. `tabs uninstall` removes it.
theirs=@THEIRS@ words= tabs_dir=${tabs_dir:-${0%/tabs/tripwire}}
@PASSED@@FIND@tabs_go_on() {
  # Git's manual has Watchman's hook in `.git/hooks`, but in a tab's worktree `.git` is a file.
  case $theirs in .git/* | ./.git/*) export tabs_dir && theirs="\"\$tabs_dir\"${theirs#*.git}" ;; esac
  [ -z "$theirs" ] || exec sh -c "$theirs \"\$@\"" "$theirs" "$@"
  # Failing makes git look at every file itself. The protocol's "everything changed" can hide an edit.
  exit 1
}
# Where /proc shows git's words, which `read` runs together, the commonest harmless ones are not judged.
{ read -r words </proc/$PPID/cmdline; } 2>/dev/null
case $words in
gitstatus | gitstatus-* | gitdiff | gitdiff-* | git--no-optional-locksstatus-*) tabs_go_on "$@" ;;
gitadd[-.]*) [ -e "${GIT_DIR:-.git}/tabs-landed" ] || tabs_go_on "$@" ;;
gitcommit* | gitrebase*) if tabs_passed "$tabs_dir/tabs"; then tabs_go_on "$@"; fi ;;
esac
if tabs_find; then
  # Git goes on as soon as this script ends. So the script outlives tabs, which may die in the middle of a snapshot.
  trap '' XFSZ 2>/dev/null
  trap : HUP TERM
  "$tabs_binary" git-hook tripwire "$tabs_dir" "" watched
  status=$?
  if [ $status != 1 ]; then
    if [ $status = 3 ] || "$tabs_binary" git-hook ping; then exec "$tabs_binary" git-hook stop $status; fi
    # It cannot even start, as under a memory limit. `merge --abort` calls as `reset --merge`, and is never stopped.
    echo "tabs: $tabs_binary could not run; to repair it, run: tabs doctor --fix" >&2
    case " $({ tr '\0' ' ' </proc/$PPID/cmdline || ps -o args= -p $PPID; } 2>/dev/null) " in
    *" commit "* | *" reset --merge "* | *" stash apply "*) ;;
    *" reset "* | *" clean "* | *" checkout"* | *" switch "* | *" restore "* | *" stash "* | *" rebase "* | *" rm "* | *" read-tree "*)
      echo "tabs stopped this command, as it could not take a snapshot first" >&2
      kill -PIPE $PPID
      exit 1
      ;;
    esac
  fi
else
  echo "tabs: that is gone too, so nothing guards this repository; to do without, run: git config --unset core.fsmonitor" >&2
fi
tabs_go_on "$@"
