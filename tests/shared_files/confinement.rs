//! `enter --only` confines a tab in the agent hook, the commit hook and promote.

use super::{configured, edit_denial, shell_denial};

#[test]
fn the_agent_hook_denies_writes_to_other_paths() {
    let lab = configured("", &[(".gitignore", "target/\n")]);
    let a = lab.enter("a");
    assert_eq!(edit_denial(&a, "README.md"), None);
    lab.tabs(&["enter", "a", "--pid", &a.owner.pid(), "--only", "docs/api", "--only", "./src/a.*"]).ok();
    for allowed in ["docs/api/new.md", "src/a.txt", "target/x", a.sidecar.path("scratch/x").to_str().unwrap()] {
        assert_eq!(edit_denial(&a, allowed), None, "{allowed}");
    }
    for denied in ["README.md", "docs/other.md", a.sidecar.path("drafts/README.md").to_str().unwrap()] {
        assert!(edit_denial(&a, denied).unwrap().contains("may change only docs/api, src/a.*"), "{denied}");
    }
    a.write("stray.txt", "");
    for allowed in ["mkdir -p docs/api && echo x > docs/api/x", "rm stray.txt", "cat README.md > /dev/null"] {
        assert_eq!(shell_denial(&a, allowed), None, "{allowed}");
    }
    for denied in
        ["echo x >> README.md", "sed -i s/b/c/ src/b.txt", "rm -r src", "mv src/a.txt a.txt", "mv src/b.txt docs/api"]
    {
        assert!(shell_denial(&a, denied).is_some(), "{denied}");
    }
}

#[test]
fn commits_and_promotes_of_other_paths_are_refused() {
    let lab = configured("", &[]);
    let (a, b) = (lab.enter_with("a", &["--only", "docs"]), lab.enter("b"));
    a.write("README.md", "changed\n");
    a.try_git(&["commit", "-qam", "Out"]).fails().says("and not README.md");
    a.tabs(&["promote", "-m", "Out", "README.md"]).exit(3);
    a.git(&["commit", "--no-verify", "-qam", "Out"]);
    a.commit("docs/x.md", "x\n", "In");
    assert_eq!(a.tabs(&["promote", "--json"]).exit(3).json()["paths"][0], "README.md");
    a.tabs(&["promote", "--squash", "-m", "All"]).exit(3);
    a.commit("README.md", "readme\n", "Take it back");
    b.commit("src/b.txt", "other\n", "Other");
    b.tabs(&["promote"]).ok();
    a.git(&["merge", "-q", "--no-edit", "main"]);
    a.tabs(&["promote"]).ok();
    assert_eq!([lab.read("README.md"), lab.read("docs/x.md")], ["readme\n", "x\n"]);
    lab.tabs(&["enter", "c", "--only", "a/../b"]).exit(2);
}
