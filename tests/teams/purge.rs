//! `uninstall --purge`.

use crate::lab::Lab;

const PURGE: &[&str] = &["uninstall", "--purge"];

/// Every path under HOME but git's objects and logs, git's config, the refs and the worktrees.
fn traces(lab: &Lab) -> String {
    let paths =
        "find ~ \\( -name objects -o -name logs -o -name '*_HEAD' -o -name COMMIT_EDITMSG \\) -prune -o -print | sort";
    let git = "cat .git/config .git/info/exclude ~/.gitconfig; git for-each-ref --format='%(refname)'";
    lab.sh(&format!("{paths}; {git}")).ok().out
}

#[test]
fn it_leaves_no_trace() {
    let lab = Lab::new();
    let before = traces(&lab);
    lab.git(&["config", "tabs.branch", "me/{id}"]);
    lab.tabs(&["init", "--agent", "claude"]).ok();
    let (amber, birch) = (lab.enter("amber"), lab.enter("birch"));
    amber.commit("src/b.txt", "changed\n", &format!("STEP {} change", amber.tabs(&["step", "next"]).ok().out));
    amber.sh("tabs role claim lead && tabs reserve src && tabs say hello && tabs promote && echo x >x && tabs snapshot save && rm x").ok();
    birch.tabs(&["leave"]).ok();
    amber.tabs(PURGE).ok();
    assert_eq!(traces(&lab), before);
    assert_eq!(lab.read("src/b.txt"), "changed\n");
    lab.assert_sound();
}

#[test]
fn it_changes_nothing_while_anything_holds_work() {
    for (line, says) in [
        ("echo x >new", "tab amber"),
        (
            "git commit -q --allow-empty -m Empty && echo x >new && git add new && git commit -qm New",
            "unlanded commits",
        ),
        ("echo x >>README.md && tabs park", "parked"),
        ("echo x >>\"$(tabs draft README.md)\"", "draft"),
    ] {
        let lab = Lab::new();
        let (idle, amber) = (lab.enter("a-idle"), lab.enter("amber"));
        amber.sh(line).ok();
        lab.tabs(&["uninstall", "--purge", "--force"]).exit(3).says(says);
        assert!(idle.dir.exists() && amber.dir.exists());
        lab.tabs(&["doctor"]).ok();
    }
}

#[test]
fn files_that_only_a_snapshot_would_keep_need_force() {
    for (line, says) in
        [("echo x >notes.local", "notes.local"), ("echo x >new && tabs leave --force", "forced to leave")]
    {
        let lab = Lab::new();
        lab.commit(".gitignore", "*.local\nnode_modules\n", "Ignore");
        let (idle, amber) = (lab.enter("a-idle"), lab.enter("amber"));
        idle.write("node_modules/cache", "cache\n");
        amber.sh(line).ok();
        assert!(!lab.tabs(PURGE).exit(3).says(says).err.contains("a-idle"));
        assert!(idle.dir.exists());
        lab.tabs(&["uninstall", "--purge", "--force"]).ok();
        assert!(!lab.has(".git/tabs"));
    }
}
