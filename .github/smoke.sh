#!/bin/sh
# Runs the quick start and the parts that differ by system, with the `tabs` on PATH, in a temporary repository.
set -eux

top=$(mktemp -d)
trap 'cd / && rm -rf "$top"' EXIT
export HOME="$top" GIT_CONFIG_GLOBAL="$top/.gitconfig" GIT_CONFIG_NOSYSTEM=1
git config --global user.name Smoke
git config --global user.email smoke@example.com
shared="$top/a project"
git init -qb main "$shared"
cd "$shared"
mkdir src
echo old >src/parser.txt
echo same >README
git add .
git commit -qm 'STEP 1 start'

# A failing command's exit status.
status() {
  if "$@" >&2; then echo 0; else echo $?; fi
}

cd "$(tabs enter amber --task 'fix the parser')"
own=$PWD
tabs whoami 2>&1 | grep 'is alive'
echo new >src/parser.txt
git commit -am "STEP $(tabs step next) fix the parser"
tabs promote
tabs status
test "$(cat "$shared/src/parser.txt")" = new
tabs doctor

# A second tab gets the spare, whose files are older than it, and lands on a branch that has moved.
for _ in $(seq 60); do
  if ls "$shared.tabs"/_spare-*/files; then break; else sleep 1; fi
done
sleep 2
touch "$top/before"
second=$(tabs enter birch --no-pid)
test -n "$(find "$top/before" -newer "$second/README")"
test "$(cat "$second/src/parser.txt")" = new
test -z "$(git -C "$second" status --porcelain)"
echo birch >"$second/README"
(cd "$second" && TABS_ID=birch git commit -qam 'Sign it')
echo more >src/more.txt
git add .
git commit -qm 'Move on'
tabs promote
tabs --tab birch promote
test "$(cat "$shared/README")" = birch
tabs --tab birch leave

# The tripwire ends git in the shared tree, and leaves no lock.
cd "$shared"
echo edit >src/parser.txt
test "$(status git reset --hard)" != 0
test "$(status git checkout -- .)" != 0
test "$(status git commit -am 'past the queue')" != 0
test "$(cat src/parser.txt)" = edit
test ! -e .git/index.lock
echo new >src/parser.txt

# In the tab's own tree it takes a snapshot.
cd "$own"
echo draft >src/notes.txt
git clean -fd
test ! -e src/notes.txt
tabs snapshot restore
test "$(cat src/notes.txt)" = draft
rm src/notes.txt

# A supervised tree ends whole.
test "$(status tabs run -- sh -c 'exit 7')" = 7
test "$(status tabs run --timeout 1s -- sleep 60)" = 124
job=$(tabs run --detach -- sh -c '(while :; do echo beat >>../beats; sleep 1; done &); sleep 60')
until test -s ../beats; do sleep 1; done
tabs stop "$job"
rm ../beats
sleep 3
test ! -e ../beats

cd "$shared"
tabs leave
test ! -e "$own"
tabs uninstall
test -z "$(git config core.fsmonitor)"
