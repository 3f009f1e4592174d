//! Python runs the code of the tree that it is run for, whatever was installed as editable.

use crate::lab::Lab;

const ACTIVATE: &str = ". ~/repo/.venv/bin/activate";

/// Makes a project whose shared tree has a virtualenv, with the files that `pip install -e` writes.
fn project() -> Lab {
    let lab = Lab::new();
    lab.write(".gitignore", ".venv/\n__pycache__/\nvendor/\n");
    lab.write(".worktreeinclude", ".venv/\n");
    lab.write(".tabs.toml", "[[check]]\nname = \"tests\"\nrun = \"python -c 'import pkg; assert pkg.ok'\"\n");
    lab.write("src/pkg.py", "import vendored\nok = True\n");
    lab.write("vendor/vendored.py", "");
    lab.sh("git add . && git commit -qm Python && python3 -m venv --without-pip .venv && \
         printf '%s\\n' $PWD/src $PWD/vendor $PWD.other > $(echo .venv/lib/python*/site-packages)/__editable__.pkg.pth && \
         printf '#!%s\\nimport pkg; print(pkg.__file__)\\n' $PWD/.venv/bin/python > .venv/bin/tool && chmod +x .venv/bin/tool")
        .ok();
    lab.tabs(&["init"]).ok();
    lab
}

#[test]
fn a_copied_virtualenv_points_into_its_tab() {
    let lab = project();
    let a = lab.enter("a");
    let root = a.dir.display();
    assert_eq!(a.sh(".venv/bin/tool").ok().out, format!("{root}/src/pkg.py"));
    assert_eq!(a.sh(". .venv/bin/activate && command -v python").ok().out, format!("{root}/.venv/bin/python"));
    assert!(a.sh("cat .venv/lib/*/site-packages/*.pth").ok().out.ends_with("/repo.other"));
    assert_eq!(lab.sh(".venv/bin/tool").ok().out, format!("{}/src/pkg.py", lab.dir.display()));
    assert_eq!(a.json(&["leave"])["edited_copies"], serde_json::json!([]));
}

#[test]
fn a_check_imports_what_would_land_whichever_trees_virtualenv_is_active() {
    let lab = project();
    let a = lab.enter("a");
    a.commit("src/pkg.py", "ok = False\n", "Break it");
    a.sh(&format!("{ACTIVATE} && tabs promote")).exit(7).says("AssertionError");
    // The repair is not committed, so it would not land.
    a.write("src/pkg.py", "ok = True\n");
    a.sh(". .venv/bin/activate && tabs check --rerun").exit(7).says("AssertionError");
    a.commit("src/pkg.py", "import not_built\n", "Import more");
    a.sh(&format!("{ACTIVATE} && tabs promote")).exit(7).says("worktree.setup can build");
    a.commit("src/pkg.py", "ok = 1\n", "Repair it");
    a.sh(&format!("{ACTIVATE} && tabs promote")).ok();
    lab.sh(&format!("{ACTIVATE} && tabs enter b --no-pid")).ok().says("imports this project from another worktree");
}
