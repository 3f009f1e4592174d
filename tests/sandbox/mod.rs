//! `tabs` in a sandbox, and `tabs` outside one after a sandboxed command has written what it may.

mod inside;
mod outside;

use crate::lab::{Cmd, Lab, Ran, Tab};

/// Mounts as the agents' sandboxes do: all is read-only but the tab's folders and the git folder, without what git runs.
const MOUNTS: &str = r#"
    ro() { mount --rbind "$1" "$1" && mount -o remount,bind,ro "$1"; }
    rw() { mount --rbind "$1" "$1" && mount -o remount,bind,rw "$1"; }
    hide() { [ -e "$1" ] || { : >"$1" && chmod 444 "$1"; }; mount --bind /dev/null "$1"; }
    G=$HOME/repo/.git
    ro "$HOME"; rw "$PWD"; rw "$HOME/repo/data/tabs/$TABS_ID"; rw "$G"
    ro "$G/config"; ro "$G/hooks"; ro "$G/worktrees"; rw "$G/worktrees/$TABS_ID"; cd "$PWD"
"#;

/// Lets a sandbox write the shared tree too, as one does that was started there.
const WITH_SHARED_TREE: &str = "rw ~/repo";

/// Prepares a shell line in a sandbox with a PID namespace of its own. `more` adds mounts.
fn sandbox(tab: &Tab, more: &str, line: &str) -> Cmd {
    let script = format!("set -e; {MOUNTS} {more}\nset +e; {line}");
    tab.cmd("unshare", &["-rmpf", "--kill-child", "--mount-proc", "sh", "-c", &script])
}

fn sandboxed(tab: &Tab, line: &str) -> Ran {
    sandbox(tab, "", line).run()
}

fn tab_with_work(lab: &Lab, id: &str) -> Tab {
    let tab = lab.enter(id);
    tab.commit(&format!("src/{id}.txt"), id, &format!("Add {id}"));
    tab
}

/// Commits a config, and trusts it.
fn configured(config: &str) -> Lab {
    let lab = Lab::new();
    lab.commit(".tabs.toml", config, "Configure");
    lab.tabs(&["init"]).ok();
    lab
}
