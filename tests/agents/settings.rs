//! What agents' settings allow, and how hooks reach every worktree.

use serde_json::{Value, json};

use super::stand_in::{StandIn, column, tab_in};
use crate::lab::{Lab, Place, Ran, TABS};

fn settings(place: &Place, name: &str) -> Value {
    let text = place.read(name);
    if name.ends_with(".toml") { toml_edit::de::from_str(&text).unwrap() } else { serde_json::from_str(&text).unwrap() }
}

/// Runs the hook for the start of a session that a settings file has, as the agent would in `place`.
fn start(place: &Place, file: &Value) -> Ran {
    let payload = json!({ "hook_event_name": "SessionStart", "session_id": "s", "cwd": place.dir });
    let line = file["hooks"]["SessionStart"][0]["hooks"][0]["command"].as_str().unwrap();
    place.cmd("sh", &["-c", line]).stdin(payload.to_string()).run().ok()
}

/// Lists the MCP tools that each agent's settings in a tab approve.
fn approved_tools(tab: &Place) -> [Vec<String>; 3] {
    let listed = |list: &Value, prefix: &str| {
        let names = list.as_array().unwrap().iter().filter_map(|rule| rule.as_str().unwrap().strip_prefix(prefix));
        names.map(str::to_owned).collect::<Vec<_>>()
    };
    let codex = &settings(tab, ".codex/config.toml")["mcp_servers"]["tabs"];
    assert_eq!(codex["default_tools_approval_mode"], "prompt");
    [
        listed(&settings(tab, ".claude/settings.local.json")["permissions"]["allow"], "mcp__tabs__"),
        listed(&settings(tab, ".gemini/tabs-policy.toml")["rule"][1]["toolName"], ""),
        codex["tools"].as_object().unwrap().keys().cloned().collect(),
    ]
}

#[test]
fn only_tools_that_run_nothing_of_the_callers_are_approved() {
    let lab = Lab::new();
    lab.tabs(&["init", "--agent", "claude,gemini,codex"]).ok();
    let amber = lab.enter("amber");
    let [approved, others @ ..] = approved_tools(&amber);
    assert!(others.iter().all(|other| *other == approved) && approved.contains(&"promote".to_owned()));
    for tool in ["run", "track", "service_attach", "check", "pull", "undo", "enter", "leave", "gc", "role_claim"] {
        assert!(!approved.contains(&tool.to_owned()), "{tool}");
    }
    for tool in &approved {
        amber.tabs(&[tool.split('_').collect(), vec!["--help"]].concat()).ok();
    }
    let gemini = settings(&amber, ".gemini/settings.json");
    assert_eq!(gemini["policyPaths"], json!(["~/.gemini/policies", ".gemini/tabs-policy.toml"]));
    let commands = &settings(&amber, ".gemini/tabs-policy.toml")["rule"][0]["commandPrefix"];
    assert!(
        commands.as_array().unwrap().contains(&json!("tabs step next")) && !commands.to_string().contains("tabs run")
    );
    let server = &settings(&lab, "../repo.tabs/.mcp.json")["mcpServers"]["tabs"];
    assert_eq!(*server, json!({ "command": TABS, "args": ["mcp"] }));

    // A check runs the tab's code, and the server would run it outside the sandbox.
    lab.commit(".tabs.toml", "[[check]]\nname = 'test'\nrun = 'sh test.sh'\n", "Check");
    lab.tabs(&["trust"]).ok();
    assert!(approved_tools(&amber).iter().all(|tools| tools.len() == approved.len() - 2));
    assert!(!amber.read(".claude/settings.local.json").contains("promote"));

    // The user's own "always allow" stays.
    let name = ".claude/settings.local.json";
    lab.write(name, lab.read(name).replace("\"allow\": [", "\"allow\": [\"mcp__tabs__promote\", "));
    let _birch = lab.enter("birch");
    assert!(lab.read(name).contains("mcp__tabs__promote"));
}

#[test]
fn codexs_sandbox_gets_the_git_folder_without_what_git_runs_unless_the_user_chose_another() {
    let lab = Lab::new();
    lab.write(
        "../.codex/config.toml",
        "[sandbox_workspace_write]\nwritable_roots = ['/mine']\nnetwork_access = true\n",
    );
    lab.tabs(&["init", "--agent", "codex"]).ok();
    let amber = lab.enter("amber");
    let config = settings(&amber, ".codex/config.toml");
    let profile = &config["permissions"][config["default_permissions"].as_str().unwrap()];
    let rules = profile["filesystem"].as_object().unwrap();
    let writable: Vec<&String> = rules.iter().filter(|(_, rule)| *rule == "write").map(|(path, _)| path).collect();
    assert_eq!(
        json!(writable),
        json!(["/mine", amber.sidecar.dir, lab.path(".git"), lab.path(".git/worktrees/amber")])
    );
    for path in ["config", "hooks", "worktrees", "worktrees/amber/commondir", "worktrees/amber/config.worktree"] {
        assert_eq!(rules[lab.path(".git").join(path).to_str().unwrap()], "read");
    }
    assert_eq!(profile["network"]["enabled"], true);
    assert!(
        !config["sandbox_workspace_write"]["writable_roots"].as_array().unwrap().contains(&json!(lab.path(".git")))
    );

    lab.write("../.codex/config.toml", "sandbox_mode = 'read-only'\n");
    lab.tabs(&["init"]).ok();
    for place in [&lab.shared, &amber] {
        let config = settings(place, ".codex/config.toml");
        assert!(config["default_permissions"].is_null() && config["permissions"].is_null(), "{config}");
    }
}

#[test]
fn comments_in_settings_stay_and_so_do_those_written_since() {
    let lab = Lab::new();
    let name = ".gemini/settings.json";
    let own = "\u{feff}// Mine.\r\n{\r\n  /* why */ \"ui\": { \"theme\": \"dark\" },\r\n  \"tools\": { \"allowed\": [\"x\"] } // last\r\n}\r\n";
    for later in ["", "// Later.\r\n"] {
        lab.write(name, own);
        lab.tabs(&["init", "--agent", "gemini"]).ok();
        let text = lab.read(name);
        assert!(["// Mine.", "/* why */", "// last", " hook gemini"].iter().all(|part| text.contains(part)), "{text}");
        lab.tabs(&["init"]).ok();
        assert_eq!(lab.read(name), text);
        lab.write(name, text + later);
        lab.tabs(&["uninstall"]).ok();
        let bare = |text: &str| text.trim_start_matches('\u{feff}').split_whitespace().collect::<String>();
        assert_eq!(bare(&lab.read(name)), bare(&format!("{own}{later}")));
        assert!(!later.is_empty() || lab.read(name) == own);
    }
}

#[test]
fn geminis_checkpoints_are_off_in_the_shared_tree_alone() {
    let lab = Lab::new();
    lab.tabs(&["init", "--agent", "gemini"]).ok();
    lab.write(".worktreeinclude", ".gemini/settings.json\n");
    let enabled =
        |place: &Place| settings(place, ".gemini/settings.json")["general"]["checkpointing"]["enabled"].clone();
    assert_eq!([enabled(&lab), enabled(&lab.enter("amber"))], [json!(false), Value::Null]);
    lab.write(".gemini/settings.json", r#"{ "general": { "checkpointing": { "enabled": true } } }"#);
    lab.tabs(&["init", "--agent", "gemini"]).ok().says(r#"would set {"general":{"checkpointing":{"enabled":false}}}"#);
}

#[test]
fn the_users_hooks_stand_in_for_a_tracked_file_until_that_has_ours() {
    let lab = Lab::new();
    lab.commit(".gemini/settings.json", "{}\n", "Settings");
    lab.tabs(&["init", "--agent", "gemini"]).ok().says("is tracked");
    let amber = lab.enter("amber");
    assert!(lab.tabs(&["doctor"]).fails().out.contains("no hooks in"));

    let own = "{\n  \"theme\": \"dark\"\n}\n";
    lab.write("../.gemini/settings.json", own);
    lab.tabs(&["doctor", "--fix"]).ok();
    let users = settings(&lab, "../.gemini/settings.json");
    assert_eq!(amber.git(&["status", "--porcelain"]), "");
    assert_eq!(tab_in(&start(&amber, &users).out), "birch");
    assert_eq!(start(&lab, &users).out, "", "the shared tree has hooks of its own");
    lab.sh("git init -q ../other && cd ../other && git commit -q --allow-empty -m x && git worktree add -q ../linked")
        .ok();
    assert_eq!(start(&lab.at("../linked"), &users).out, "");
    assert!(!lab.has("../other/.git/tabs"));

    lab.sh("tabs --tab birch leave && git commit -qam Hooks").ok();
    let _cedar = lab.enter("cedar");
    assert_eq!(lab.read("../.gemini/settings.json"), own);
    lab.settle();
}

#[test]
fn the_users_hooks_serve_codexs_own_worktrees_until_the_last_repository_is_uninstalled() {
    let lab = Lab::new();
    lab.sh(
        "mkdir ../.codex && git clone -q . ../other && tabs init --agent codex && tabs -C ../other init --agent codex",
    )
    .ok();
    lab.git(&["worktree", "add", "-q", "--detach", "../.codex/worktrees/1a/repo"]);
    let (made, users) = (lab.at(lab.home.join(".codex/worktrees/1a/repo")), settings(&lab, "../.codex/hooks.json"));
    assert_eq!([(); 2].map(|()| tab_in(&start(&made, &users).out)), ["amber", "amber"]);
    assert_eq!(column(&lab, "worktree"), format!("amber={}", made.dir.display()));
    assert_eq!(start(&lab.enter("birch"), &users).out, "", "a tab has hooks of its own");
    lab.tabs(&["uninstall"]).ok();
    assert_eq!(start(&made, &settings(&lab, "../.codex/hooks.json")).out, "");
    lab.tabs(&["-C", "../other", "uninstall"]).ok();
    assert_eq!(lab.sh("ls ../.codex").out, "worktrees");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn doctor_says_in_which_live_sessions_hooks_have_fired_and_which_worktrees_have_none() {
    let lab = Lab::new();
    lab.tabs(&["init", "--agent", "claude"]).ok();
    let report = || lab.tabs(&["doctor"]).ok().out.lines().find(|line| line.contains("claude:")).unwrap().to_owned();
    let mut hooked = StandIn::start(&lab, "claude");
    hooked.begin("s", json!({}));
    assert!(report().contains("and seen firing in tab amber"), "{}", report());
    let mut bare = StandIn::start(&lab, "claude");
    assert!(report().contains("which has no tab; they have fired in tab amber"), "{}", report());
    drop(hooked);
    bare.sh("tabs enter amber").ok();
    assert!(report().contains("not yet seen firing in tab amber"), "{}", report());
    lab.git(&["worktree", "add", "-q", "../by-hand"]);
    assert!(report().contains(&format!("no hooks in {}/by-hand", lab.home.display())), "{}", report());
}

#[test]
fn ignored_instructions_are_in_the_tab_and_an_edit_to_them_is_kept() {
    let lab = Lab::new();
    lab.commit(".gitignore", "*.local.md\n*.override.md\n.claude/\n", "Ignore");
    let names = ["CLAUDE.local.md", "AGENTS.override.md", ".claude/rules/a/style.md"];
    names.iter().chain(&["GEMINI.md"]).for_each(|name| lab.write(name, name));
    let amber = lab.enter("amber");
    assert_eq!(names.map(|name| amber.read(name)), names);
    assert_eq!(amber.git(&["status", "--porcelain"]), "", "an untracked file is the person's work, and stays theirs");
    amber.write("CLAUDE.local.md", "learned\n");
    amber.tabs(&["leave"]).ok().says("edits to ignored files never reached the shared tree").says("CLAUDE.local.md");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_server_of_the_users_with_our_name_and_a_linked_file_stay() {
    let lab = Lab::new();
    let (name, own) = (".gemini/settings.json", json!({ "command": "browser-tabs" }));
    lab.write(name, format!(r#"{{ "ui": {{ "first": 1 }}, "ui": {{}}, "mcpServers": {{ "tabs": {own} }} }}"#));
    lab.sh("mkdir ~/.codex && echo {} > ~/dot.json && ln -s ~/dot.json ~/.codex/hooks.json").ok();
    lab.tabs(&["init", "--agent", "gemini,codex"]).ok();
    assert!(settings(&lab, name)["mcpServers"]["tabs"] == own && lab.read(name).contains("first"));
    assert!(lab.read("../dot.json").contains("hook --fallback codex"));
    lab.tabs(&["uninstall"]).ok();
    assert_eq!(settings(&lab, "../.codex/hooks.json"), json!({}));
}

#[test]
fn after_a_move_no_settings_allow_the_old_place() {
    let lab = Lab::new();
    lab.tabs(&["init", "--agent", "claude,codex,gemini"]).ok();
    let _amber = lab.enter("amber");
    let home = lab.at(&lab.home);
    home.sh("mv repo moved && mv repo.tabs moved.tabs && tabs -C moved status").ok();
    let files = "moved/.claude moved/.codex moved/.gemini moved.tabs/amber/.claude moved.tabs/amber/.codex moved.tabs/amber/.gemini";
    assert_eq!(home.sh(&format!("grep -rF ~/repo {files}")).exit(1).out, "");
    assert_eq!(home.sh("tabs -C moved uninstall && git -C moved status --porcelain").ok().out, "");
}
