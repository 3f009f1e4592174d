//! Against Gitea.

use super::{eight_clones_draw_200_distinct_numbers, error_kind, light, member};
use crate::lab::gitea::Gitea;
use crate::lab::{Lab, Tab};

#[test]
#[ignore = "needs Gitea; .ci/gitea installs it and runs this"]
fn eight_clones_over_gitea() {
    let gitea = Gitea::start();
    let (url, address) = (gitea.url(), gitea.address);
    gitea.publish(&Lab::new());
    eight_clones_draw_200_distinct_numbers(&url);

    let (one, two): (Lab, Lab) = (member(&url, "timeout = \"1m\""), member(&url, "timeout = \"1m\""));
    let (a, b): (Tab, Tab) = (light(&one, "a"), light(&two, "b"));
    a.tabs(&["role", "claim", "lead"]).ok();
    b.tabs(&["role", "claim", "lead"]).exit(4);
    a.tabs(&["leave"]).ok();
    assert_eq!(b.json(&["role", "claim", "lead"])["token"], 2);
    let stranger: Lab = member(&format!("http://{address}/team/project.git"), "");
    assert_eq!(error_kind(&stranger, &["step", "next"], 1), "unauthorised");
}
