//! In Gemini CLI's shell git runs no hook and no monitor, so the agent's hook does their work.

use serde_json::{Value, json};

use super::busy;
use crate::lab::{Cmd, Lab, Place, Ran, TABS, Tab};

/// Runs a line as Gemini CLI's shell does, without asking the hook.
fn shell(place: &Place, line: &str) -> Ran {
    let keys = ["credential.helper", "core.fsmonitor", "core.hooksPath", "core.sshCommand", "core.editor"];
    let shell = place.cmd("bash", &["-c", line]).env("GIT_CONFIG_COUNT", keys.len().to_string());
    let set = |shell: Cmd, (index, key): (usize, &&str)| {
        shell.env(&format!("GIT_CONFIG_KEY_{index}"), key).env(&format!("GIT_CONFIG_VALUE_{index}"), "")
    };
    keys.iter().enumerate().fold(shell, set).run()
}

fn call(place: &Place, line: &str) -> Cmd {
    let payload: Value = json!({ "hook_event_name": "BeforeTool", "cwd": place.dir, "tool_name": "run_shell_command", "tool_input": { "command": line } });
    place.cmd(TABS, &["hook", "gemini"]).stdin(payload.to_string())
}

fn hook(place: &Place, line: &str) -> Ran {
    // With no snapshot due, the hook takes its short cut where it can, and saves nothing in passing.
    place.sh("touch \"$(git rev-parse --git-dir)/tabs-snapshot-asked\"").ok();
    call(place, line).run()
}

/// Asks the hook, which must agree, and runs the line.
#[track_caller]
fn run(place: &Place, line: &str) -> Ran {
    hook(place, line).ok();
    shell(place, line)
}

#[track_caller]
fn denied(place: &Place, line: &str) -> Ran {
    hook(place, line).exit(2).says("tabs stopped")
}

#[test]
fn what_git_discards_is_saved_first_and_can_be_undone() {
    let (_lab, amber) = busy("repo");
    for line in ["git reset --hard", "git checkout -- .", "git restore README.md", "git stash"] {
        amber.write("README.md", line);
        run(&amber, line).ok();
        assert_eq!(amber.read("README.md"), "readme\n");
        run(&amber, "tabs undo").ok();
        assert_eq!(amber.read("README.md"), line);
    }
    for line in ["git clean -fd && git checkout -q .", "cd \"$(realpath .)\" && git clean -fd"] {
        amber.write("new", line);
        run(&amber, line).ok();
        assert!(!amber.has("new"));
        run(&amber, "tabs snapshot restore").ok();
        assert_eq!(amber.read("new"), line);
    }
    run(&amber, "git branch -D other").ok();
    run(&amber, "tabs undo && git rev-parse other").ok();
}

#[test]
fn a_plainly_harmless_line_still_takes_the_short_cut() {
    let (_lab, amber) = busy("repo");
    for (line, is_plain) in [
        ("git add . && cargo test 2>/dev/null | tail", true),
        ("mkdir out && echo x >> out/log", true),
        ("echo x >> ../../repo/log", false),
        ("git pull", false),
    ] {
        // A call leaves the note on which the next one's short cut rests.
        hook(&amber, "ls").ok();
        let traced: Ran = call(&amber, line).env("TABS_LOG", "guard").run();
        assert_eq!(traced.err.contains("plainly harmless"), is_plain, "{line}: {}", traced.err);
    }
}

#[test]
fn a_discard_of_what_no_snapshot_holds_is_denied_and_the_way_round_works() {
    let lab: Lab = Lab::new();
    lab.commit(".tabs.toml", "[snapshot]\nmax_file_mb = 1\n", "Limit");
    let amber: Tab = lab.enter("amber");
    amber.write("large", vec![b'x'; 1_100_000]);
    let refused: Ran = denied(&amber, "git clean -f").says("no copy of large");
    run(&amber, refused.hint_after("go without one: ")).ok();
    assert!(!amber.has("large"));
}

#[test]
fn a_taken_step_is_denied_however_the_message_is_given() {
    let (lab, amber) = busy("repo");
    lab.git(&["commit", "-qm", "STEP 1 landed"]);
    let birch: Tab = lab.enter("birch");
    birch.tabs(&["step", "next"]).ok();
    lab.git(&["config", "alias.ci", "commit -a"]);
    amber.write("../message", "\u{feff}STEP 2 from a file\r\n\r\nbody\r\n");
    for line in [
        "git commit -m 'STEP 2 mine'",
        "git add -A && git commit -qam'STEP 2 mine' -m body",
        "git commit --message='feat: Step2'",
        "n=2; git commit -m \"STEP $n at $(date)\"",
        "git ci -m 'STEP 2'",
        "git commit --amend -m 'STEP 2'",
        "git commit -F ../message",
        "git -C src commit --file=../../message",
        "git commit -F - <<'EOF'\nSTEP 2 mine\n\nbody\nEOF",
        "echo STEP 2 | git commit -F -",
        "git commit -m \"$(cat <<'EOF'\nSTEP 2: it's mine\n\nbody\nEOF\n)\"",
        "cat > ../new <<EOF\nSTEP 2\nEOF\necho body >> ../new; git commit -F ../new",
        "echo 'STEP 2' > ../new && git commit -m \"$(cat ../new)\"",
        "git merge --no-ff other -m 'STEP 2'",
        "bash -c \"git commit -m 'STEP 2'\"",
        "pwsh -c \"'STEP 2' | Set-Content ../new; git commit -F ../new\"",
    ] {
        denied(&amber, line).says("step 2 is held by tab birch");
    }
    for line in ["git commit -m 'STEP 1 again'", "git commit -C main"] {
        denied(&amber, line).says("step 1 is already in history");
    }
    // Amending a commit that has landed would land its number twice.
    denied(&birch, "git commit --amend --no-edit").says("step 1 is already in history");
    denied(&amber.at(&lab.dir), "cd \"$TABS_WORKTREE\" && git commit -m 'STEP 9000'").says("probably a typo");
    for line in [
        "git commit -m 'Tidy up' -m 'STEP 2 is next'",
        "git commit -m \"STEP 2$(date +%s)\"",
        "git commit --dry-run -m 'STEP 2'",
        "git commit --squash HEAD -m 'STEP 2'",
        "echo 'No number' > ../message; git commit -F ../message",
        "tabs step claim 1 --reopen && git commit -m 'STEP 1 again'",
        "git init -q ../../elsewhere; cd ../../elsewhere; git commit -m 'STEP 2'",
    ] {
        hook(&amber, line).ok();
    }
    assert_eq!(amber.tabs(&["step", "next"]).ok().out, "3");
}

#[test]
fn a_free_step_is_claimed_unless_the_line_is_denied() {
    let (lab, amber) = busy("repo");
    let birch: Tab = lab.enter("birch");
    let commit: &str = "echo x > x && git add x && git commit -qm 'STEP 1 mine'";
    denied(&birch, &format!("{commit} && git -C ../amber stash"));
    run(&amber, commit).ok();
    birch.try_git(&["commit", "--allow-empty", "-m", "STEP 1 theirs"]).fails().says("held by tab amber");
    run(&amber, "git commit -q --amend -m 'STEP 1 reworded' && git commit -q --amend --no-edit").ok();
    run(&amber, "git commit -q --allow-empty -m \"STEP $(tabs step next) drawn\" && tabs promote").ok();
    assert_eq!(lab.git(&["log", "-2", "--format=%s"]), "STEP 2 drawn\nSTEP 1 reworded");

    lab.write(".tabs.toml", "[guard]\nmode = 'off'\n");
    denied(&birch, "git -C ../amber stash; git commit -m 'STEP 1 theirs'").says("step 1 is");
}

#[test]
fn a_step_that_the_line_does_not_show_is_refused_by_the_promote() {
    let (lab, amber) = busy("repo");
    let birch: Tab = lab.enter("birch");
    lab.write_executable(
        "../save",
        "#!/bin/sh\ntouch $TABS_ID && git add . && git commit -qm \"STEP 1 by $TABS_ID\"\n",
    );
    for tab in [&amber, &birch] {
        run(tab, "~/save").ok();
    }
    run(&amber, "tabs promote").ok();
    run(&birch, "tabs promote").exit(3).says("step 1 is");
    assert!(lab.has("amber") && !lab.has("birch"));
}

#[test]
fn a_commit_of_another_tabs_paths_is_denied() {
    let (lab, amber) = busy("repo");
    let birch: Tab = lab.enter("birch");
    birch.tabs(&["reserve", "src/*"]).ok();
    denied(&amber, "echo x > src/new && git add -A && git commit -m x").says("reserved by tab birch");
    denied(&amber, "sed -i s/b/c/ src/b.txt; git commit -am x").says("src/b.txt");
    amber.sh("echo edit > src/b.txt; echo edit > README.md; echo new > src/new").ok();
    for line in ["git commit -am x", "git add . && git commit -m x", "cd src; git commit -m x '*.txt'"] {
        denied(&amber, line).says("reserved by tab birch");
    }
    for line in ["git add README.md && git commit -m x", "git restore src && git commit -am x"] {
        hook(&amber, line).ok();
    }
    amber.git(&["add", "src"]);
    denied(&amber, "git commit -m x");
    run(&amber, "git commit -m x README.md").ok();
    denied(&amber.at(&lab.dir), "git commit -m x").says("would commit in the shared tree");
}

#[test]
fn what_the_other_hooks_would_stop_is_denied() {
    let (lab, amber) = busy("repo");
    let birch: Tab = lab.enter("birch");
    lab.sh("git clone -q --bare . ../origin.git && git remote add origin ~/origin.git && git fetch -q origin").ok();
    lab.git(&["branch", "-qu", "origin/main"]);
    for line in [
        "git checkout -B main other",
        "git switch -C tabs/birch other",
        "git fetch -u origin +other:main",
        "echo 'delete refs/heads/tabs/birch' | git update-ref --stdin",
        "git -c remote.origin.mirror=true push origin",
        "git -c remote.origin.push=+HEAD:main push origin",
        "git -C ../birch pull origin main",
        "git -C \"$TABS_SHARED\" -c pull.rebase=true pull",
        "git -C \"$TABS_SHARED\" -c merge.autoStash=true pull",
    ] {
        denied(&amber, line);
    }
    for line in
        ["git fetch origin", "git push ../../origin.git HEAD", "git -C ../../repo pull", "git checkout -B topic"]
    {
        run(&amber, line).ok();
    }
    // Only the hook can tell that a branch which starts from the shared one is the tab's.
    run(&birch, "git switch -qc fresh main && touch x && git add x && git commit -qm x").ok();
    run(&birch, "tabs promote").ok();
    assert_eq!(birch.git(&["rev-parse", "fresh"]), lab.head());
}

#[test]
fn a_line_that_turns_the_hooks_off_itself_is_judged_in_the_same_way() {
    let (lab, amber) = busy("repo");
    let birch: Tab = lab.enter("birch");
    birch.tabs(&["step", "next"]).ok();
    for start in [
        "git -c core.hookspath= -c core.fsmonitor=",
        "E= git --config-env core.hooksPath=E --config-env=core.fsmonitor=E",
        "export GIT_CONFIG_PARAMETERS=\"'core.hooksPath=' 'core.fsmonitor='\"; git",
        "GIT_CONFIG_COUNT=2 GIT_CONFIG_KEY_0=core.hooksPath GIT_CONFIG_VALUE_0= GIT_CONFIG_KEY_1=core.fsmonitor GIT_CONFIG_VALUE_1= git",
        "TABS_UNGUARDED=1 git",
    ] {
        super::dying::hook(&amber, "", &format!("{start} commit -m 'STEP 1'")).run().exit(2).says("held by tab birch");
        amber.write("README.md", start);
        super::dying::hook(&amber, "", &format!("{start} reset --hard")).run().ok();
        amber.sh(&format!("{start} reset --hard && tabs undo")).ok();
        assert_eq!(amber.read("README.md"), start);
    }
}

#[test]
fn tabs_itself_raises_no_alarm_there_changes_no_setting_and_says_which_hooks_it_skips() {
    let lab: Lab = Lab::new();
    lab.sh("git clone -q --bare . ../origin.git && git remote add origin ~/origin.git && git push -qu origin main")
        .ok();
    for name in ["pre-commit", "post-merge", "pre-push"] {
        lab.write_executable(&format!(".git/hooks/{name}"), &format!("#!/bin/sh\necho {name} >> ~/ran\n"));
    }
    let amber: Tab = lab.enter("amber");
    let config: String = lab.read(".git/config");
    for line in ["tabs init", "tabs doctor --fix", "tabs status", "tabs step next", "tabs sync"] {
        assert!(!shell(&amber, line).ok().err.contains("warning"), "{line}");
    }
    amber.sh("git -c core.hooksPath=/dev/null tabs init").ok();
    assert_eq!(lab.read(".git/config"), config);
    assert!(shell(&amber, "tabs doctor").ok().out.contains("this shell turns git's hooks or monitor off"));

    let landed: Ran = shell(&amber, "touch x && tabs promote --push -m X x").ok();
    landed.says("commit hooks do not check").says("post-merge hook waits").says("pre-push hook does not check");
    assert!(!lab.has("../ran"));
    amber.sh("touch y && tabs promote -m Y y").ok();
    assert_eq!(lab.read("../ran"), "pre-commit\npost-merge\n");

    lab.git(&["config", "--unset", "core.fsmonitor"]);
    shell(&amber, "tabs status").ok().says("THE GUARD IS OFF");
    shell(&amber, "tabs doctor").exit(1).says("core.fsmonitor is unset");
    shell(&amber, "tabs doctor --fix").ok();
    amber.tabs(&["doctor"]).ok();
}

#[test]
#[ignore = "needs git-lfs; .ci/run installs it and runs this"]
fn a_promote_sends_the_large_files_that_no_hook_will() {
    let (lab, amber) = busy("repo");
    lab.sh("git clone -q --bare . ../origin.git && git remote add origin ~/origin.git && git push -qu origin main")
        .ok();
    amber.sh("git lfs install --skip-repo && git lfs track '*.bin' && echo large > a.bin && git add .").ok();
    run(&amber, "git commit -qm Large && tabs promote --push").ok();
    assert_eq!(lab.sh("find ../origin.git/lfs/objects -type f -exec cat {} +").ok().out, "large");
}

#[test]
fn a_commit_that_continues_a_step_of_remote_claims_is_asked_for_its_trailer() {
    let lab: Lab = Lab::new();
    lab.commit(".tabs.toml", "[remote]\nname = 'origin'\n", "Share claims");
    lab.sh("git clone -q --bare . ../origin.git && git remote add origin ~/origin.git && git push -qu origin main")
        .ok();
    let amber: Tab = lab.enter("amber");
    let commit: &str = "git commit -q --allow-empty -m 'STEP 1 work'";
    denied(&amber, commit).says("only the remote can grant it");
    amber.tabs(&["step", "next"]).ok();
    run(&amber, commit).ok();
    let refused: Ran = denied(&amber, commit);
    run(&amber, &format!("{commit} {}", refused.hint_after("add this option: "))).ok();
    amber.tabs(&["verify", "main..HEAD"]).ok();
}
