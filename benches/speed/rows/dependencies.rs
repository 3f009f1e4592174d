//! Making a worktree in which a test can run, and removing it, in a project with npm dependencies.

use std::cell::RefCell;
use std::process::Command;

use anyhow::Result;

use super::Bench;
use crate::lab::Lab;
use crate::measure::{Run, Sample};
use crate::report::{self, Goal, Memory};

const MANIFEST: &str =
    r#"{"devDependencies": {"esbuild": "0.24.2", "eslint": "9.39.1", "jest": "29.7.0", "typescript": "5.9.3"}}"#;

pub fn run(bench: &Bench) -> Result<()> {
    // Only this asks the registry, with the user's own settings. The timed commands install from its cache.
    let (project, cache) = (bench.folder.join("npm"), bench.folder.join("npm-cache"));
    std::fs::create_dir(&project)?;
    std::fs::write(project.join("package.json"), MANIFEST)?;
    Command::new("npm")
        .args(["install", "--omit-lockfile-registry-resolved=false", "--cache"])
        .arg(&cache)
        .current_dir(&project)
        .text()?;
    let registry = Command::new("npm").args(["config", "get", "registry"]).text()?;
    for lab in bench.all() {
        let settings = format!("cache={}\nregistry={registry}\noffline=true\naudit=false\n", cache.display());
        std::fs::write(lab.home.join(".npmrc"), settings)?;
        std::fs::write(lab.shared.root.join(".git/info/exclude"), "/.tabs.toml\nnode_modules\n")?;
        for name in ["package.json", "package-lock.json"] {
            std::fs::copy(project.join(name), lab.shared.root.join(name))?;
            lab.git(&lab.shared, &["-c", "core.fsmonitor=false", "add", name]).text()?;
        }
        let unguarded = ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"];
        lab.git(&lab.shared, &unguarded).args(["commit", "-qm", "Add dependencies"]).text()?;
        // One tab stays throughout, since spares end with the last.
        lab.tree()?;
    }
    let tabs = &bench.tabs;
    std::fs::write(tabs.shared.root.join(".tabs.toml"), "[worktree]\nprepare = [\"npm ci\"]\n")?;
    tabs.tabs(&tabs.shared, &["trust"]).text()?;
    let leaving: Vec<RefCell<Vec<Sample>>> = bench.all().iter().map(|_| RefCell::default()).collect();
    let goal = Goal { name: "enter, with dependencies", ratio: Some(0.05), memory: Memory::OfGit };
    bench.compare(goal, &bench.all(), 5, |lab: &Lab| {
        let (tree, mut command) = lab.new_tree();
        let mut entering = command.time()?;
        if !lab.has_tabs() {
            entering = entering.then(lab.command("npm", &tree, &["ci"]).time()?);
        }
        lab.command("npm", &tree, &["exec", "--no", "--", "jest", "--version"]).text()?;
        lab.settle(std::slice::from_ref(&tree))?;
        // It names the dependencies that it deletes in a warning, which `time` would take for a failure.
        let start = std::time::Instant::now();
        lab.removal(&tree).text()?;
        let side = bench.all().iter().position(|side| side.tool == lab.tool).unwrap_or_default();
        leaving[side].borrow_mut().push(Sample { wall: start.elapsed(), ..Sample::default() });
        lab.wait_for_background().map(|()| entering)
    })?;
    let sides: Vec<Sample> = leaving.iter().map(|samples| Sample::summary(&samples.borrow()[1..])).collect();
    report::leave("leave, with dependencies", Memory::OfGit, &sides);
    tabs.keep_spares(0)?;
    [["trust"], ["gc"]].iter().try_for_each(|words| tabs.tabs(&tabs.shared, words).text().map(drop))
}
