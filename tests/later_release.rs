//! What a later release has stored survives this release's writes.

use serde_json::{Value, json};

use crate::lab::Lab;

fn record(lab: &Lab, name: &str) -> Value {
    serde_json::from_str(&lab.git(&["cat-file", "blob", &format!("refs/tabs/{name}")])).unwrap()
}

fn add_field(lab: &Lab, name: &str, pointer: &str) {
    let mut stored = record(lab, name);
    stored.pointer_mut(pointer).unwrap()["later"] = json!("kept");
    let id = lab.cmd("git", &["hash-object", "-w", "--stdin"]).stdin(stored.to_string()).run().ok().out;
    lab.git(&["update-ref", &format!("refs/tabs/{name}"), id.trim()]);
}

#[test]
fn records_and_documents_keep_unknown_fields() {
    let lab = Lab::new();
    lab.tabs(&["init"]).ok();
    let (amber, birch) = (lab.enter("amber"), lab.enter("birch"));
    amber.tabs(&["step", "next"]).ok();
    amber.tabs(&["role", "claim", "lead", "--ttl", "1h"]).ok();
    for (name, pointer) in [("steps/step", ""), ("roles/lead", ""), ("roles/lead", "/holder")] {
        add_field(&lab, name, pointer);
    }
    let trusted = ".git/tabs/trusted.json";
    lab.write(trusted, lab.read(trusted).replacen('{', "{\"later\":\"kept\",", 1));

    amber.tabs(&["step", "next"]).ok();
    let steps = record(&lab, "steps/step");
    assert_eq!((&steps["high_water"], &steps["later"]), (&json!(2), &json!("kept")));
    amber.tabs(&["role", "renew", "lead", "--ttl", "2h"]).ok();
    let holder = &record(&lab, "roles/lead")["holder"];
    assert_eq!((&holder["lease"]["ttl"], &holder["later"]), (&json!("2h"), &json!("kept")));
    birch.tabs(&["role", "claim", "lead", "--force", "--reason", "test"]).ok();
    let role = record(&lab, "roles/lead");
    assert_eq!((&role["later"], role["holder"].get("later")), (&json!("kept"), None));

    lab.write(".tabs.toml", "[worktree]\nsetup = ['true']\n");
    lab.tabs(&["trust"]).ok();
    let commands: Value = serde_json::from_str(&lab.read(trusted)).unwrap();
    assert_eq!((&commands["setup"], &commands["later"]), (&json!(["true"]), &json!("kept")));
}
