//! A tab's shell may write where its edits may, and nowhere else in the repository.

use super::busy;
use super::dying::hook;
use crate::lab::{Lab, Place, Ran, Tab};

/// Lists every name, mode and content in the shared tree and in birch's worktree, apart from amber's sidecar.
pub(super) fn others_files(lab: &Lab) -> String {
    let find: &str = "find . ../repo.tabs/birch -name .git -prune -o -path ./data/tabs/amber -prune -o";
    lab.sh(&format!("{find} -printf '%p %m\\n' -type f -exec cksum {{}} + | sort")).ok().out
}

/// Each line is run in the shared tree. It is denied exactly if it really changes files that are not the tab's.
#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_line_is_denied_if_and_only_if_it_changes_the_files_of_others() {
    let (lab, amber) = busy("repo");
    let _birch: Tab = lab.enter("birch");
    amber.sh("ln -s ../../repo/src folder && ln -s ../../repo/README.md file && ln -s ../../repo/born dangling").ok();
    lab.sh("mkdir ../out && echo packed > ../out/packed && tar -C ../out -cf ../a.tar packed").ok();
    lab.write("../new.patch", "--- /dev/null\n+++ b/patched\n@@ -0,0 +1 @@\n+x\n");
    let agent: Place = amber.at(&lab.dir);
    let lines: &str = r#"
        echo 1 > README.md
        echo 2 >> README.md
        echo 3 >| README.md
        echo 4 &> new1
        echo 5 &>> new1
        echo 6 >& new2
        ls /nowhere 2> new3
        : <> new4
        exec 3> new5
        { echo 7; } > new6
        for i in 1; do echo 8; done >> new6
        echo 9 > "log-$(date +%s)"
        echo 10 | tee new7
        echo 11 | tee -a /dev/null new7
        sed -i s/3/three/ README.md
        sed -E -i.bak -e s/three/drei/ README.md
        perl -0777 -pi -e s/drei/trois/ README.md
        find src -name '*.txt' -exec sed -i s/b/bb/ {} +
        find . -name b.txt | xargs sed -i s/b/c/
        grep -rl c src | sort | xargs sed -i s/c/d/
        for f in $(git ls-files src); do echo 12 >> "$f"; done
        git ls-files src | while read -r f; do sed -i 1d "$f"; done
        cp ../out/packed .
        cp -r ../out src
        cp -t src ../out/packed
        mv packed moved
        mv moved ../out
        install -m 755 ../out/packed tool
        install -d made1
        ln -s ../out/packed link1
        ln -s ../a.tar
        dd if=../out/packed of=new8
        truncate -s 1 new8
        touch new9
        mkdir -p made2/deep
        chmod +x new9
        sort -o new10 README.md
        gzip new10
        tar -xf ../a.tar
        tar xf ../a.tar -C made1
        tar cfz new11.tgz src
        curl -so new12 "file://$HOME/out/packed"
        curl -sO "file://$HOME/new.patch"
        git apply ../new.patch
        git mv second.txt third.txt
        cd src && echo 13 > ../new13
        cd "$TABS_WORKTREE" && echo 14 > ../../repo/new14
        cd "$TABS_WORKTREE" && echo 15 > ../birch/README.md
        cd "$TABS_WORKTREE" && echo 16 >> file
        cd "$TABS_WORKTREE" && echo 17 > dangling
        cd "$TABS_WORKTREE" && cp README.md file
        cd "$TABS_WORKTREE" && touch folder/new15
        cd "$TABS_WORKTREE" && sed -i --follow-symlinks s/read/led/ file
        echo 18 >> data/tabs/birch/notes
        sh -c 'echo 19 > new16'
        cat README.md > /dev/null 2>&1
        ls 2>&1 >&2 | tee /dev/stderr
        echo 20 > ../out/log
        echo 21 >> "$TABS_SCRATCH/log"
        mkdir -p src data/tabs/amber/drafts/deep
        echo 22 > data/tabs/amber/drafts/deep/x
        sed s/a/b/ README.md
        perl -Mstrict -ne print README.md
        sort README.md
        gzip -c README.md > ../out/r.gz
        tar -tf ../a.tar
        tar -xf ../a.tar -C "$TABS_WORKTREE"
        tar cfz ../out/src.tgz src
        curl -s "file://$HOME/out/packed"
        curl -sO --output-dir ../out "file://$HOME/new.patch"
        git apply --check ../new.patch
        git -C "$TABS_WORKTREE" apply "$HOME/new.patch"
        cp -r src README.md ../out
        for f in $(git ls-files src); do cp "$f" "../out/$f"; done
        cd "$TABS_WORKTREE" && sed -i s/read/led/ README.md && touch x && mkdir y && mv x y
        cd "$TABS_WORKTREE" && grep -rl led . | xargs sed -i s/led/read/
        cd "$TABS_WORKTREE" && ln -sfn ../../repo/data folder
        cd "$TABS_WORKTREE" && mv patched file && rm dangling"#;
    let (mut wrong, mut denials): (Vec<String>, usize) = Default::default();
    for line in lines.lines().map(str::trim).skip(1) {
        let (judged, before): (Ran, String) = (hook(&agent, "", line).run(), others_files(&lab));
        let shell = agent.cmd("bash", &["-c", line]).env("TABS_WORKTREE", &amber.dir);
        let ran: Ran = shell.env("TABS_SCRATCH", amber.sidecar.path("scratch")).run();
        let expected: i32 = if others_files(&lab) == before { 0 } else { 2 };
        wrong.extend((judged.code != Some(expected)).then(|| format!("{line}\n    {}\n    {}", judged.err, ran.err)));
        denials += usize::from(expected == 2);
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert_eq!(denials, 55);
}

#[test]
fn the_denial_of_a_write_offers_the_same_file_in_the_tabs_worktree_and_ways_that_work() {
    let (lab, amber) = busy("my repo");
    let (agent, line): (Place, &str) = (amber.at(lab.path("src")), "sed -i s/b/edited/ b.txt");
    let denied: Ran = hook(&agent, "", line).run().exit(2).says("b.txt is in the shared tree, and you are tab amber");
    assert!(denied.hint_after("hint: edit ").starts_with(&format!("{} instead", amber.path("src/b.txt").display())));
    for lead in ["begin it with: ", "run it anyway: "] {
        assert_eq!(lab.read("src/b.txt"), "b\n");
        let offered: String =
            format!("{} {}", denied.hint_after(lead), if lead.starts_with("begin") { line } else { "" });
        hook(&agent, "", &offered).run().ok();
        agent.sh(&offered).ok();
    }
    assert_eq!([amber.read("src/b.txt"), lab.read("src/b.txt")], ["edited\n"; 2]);
    assert!(!hook(&agent, "", "touch \"$TABS_SHARED/x\"").run().exit(2).err.contains("begin it with"));
    hook(&agent, "", "make > build.log").run().exit(2).says("throwaway files go in").says("amber/scratch");

    let birch: Tab = lab.enter_with("birch", &["--sidecar-only"]);
    hook(&birch.at(&lab.dir), "", "echo x >> README.md").run().exit(2).says("birch/drafts/README.md instead");
}

#[test]
fn a_person_may_write_in_the_shared_tree_and_a_tab_too_where_the_config_says_so_or_is_broken() {
    let (lab, amber) = busy("repo");
    let agent: Place = amber.at(&lab.dir);
    let check = |place: &Place, line: &str| place.tabs(&["guard", "check", "--", line]);
    check(&lab, "sed -i s/a/b/ README.md; touch new; rm untracked.txt").ok();
    check(&lab, "echo x > ../repo.tabs/amber/README.md").exit(3);

    lab.write(".tabs.toml", "[broken\n");
    check(&agent, "sed -i 1d .tabs.toml").ok();
    check(&agent, "sed -i 1d .tabs.toml README.md").exit(3);
    lab.write(".tabs.toml", "[guard]\nmode = 'off'\n");
    check(&agent, "echo x > README.md").ok();
}
