# A worktree may name a folder of its own.
tabs_own=$(git config --file "${GIT_DIR:-.git}/config.worktree" --type=path core.hooksPath) && tabs_hooks=$tabs_own
