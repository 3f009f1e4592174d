//! Against Gitea.

use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use super::{eight_clones_draw_200_distinct_numbers, error_kind, light, member};
use crate::lab::server::{Listening, clean, free_address};
use crate::lab::{Cmd, Lab, Tab, wait_until};

const NOBODY: u32 = 65_534;

fn gitea(home: &Path, arguments: &[&str]) -> Command {
    let mut command: Command =
        clean(std::env::var_os("TABS_TEST_GITEA").expect("TABS_TEST_GITEA names the program"), home);
    command.args(arguments).arg("--work-path").arg(home).arg("--config").arg(home.join("app.ini"));
    // Gitea does not run as root.
    if rustix::process::geteuid().is_root() {
        for path in [home, &home.join("app.ini")] {
            std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        command.uid(NOBODY).gid(NOBODY).env("USER", "nobody");
    }
    command
}

#[test]
#[ignore = "needs Gitea; .ci/gitea installs it and runs this"]
fn eight_clones_over_gitea() {
    let (folder, address): (tempfile::TempDir, SocketAddr) = (tempfile::tempdir().unwrap(), free_address());
    let (home, ip, port) = (folder.path(), address.ip(), address.port());
    let settings: String = format!(
        "[server]\nHTTP_ADDR = {ip}\nHTTP_PORT = {port}\nLOCAL_ROOT_URL = http://{address}/\nDISABLE_SSH = true\n\
         OFFLINE_MODE = true\n[database]\nDB_TYPE = sqlite3\nSQLITE_TIMEOUT = 60000\n[security]\nINSTALL_LOCK = true\n\
         [repository]\nENABLE_PUSH_CREATE_USER = true\nDEFAULT_PUSH_CREATE_PRIVATE = false\n\
         [cron.update_checker]\nENABLED = false\n"
    );
    std::fs::write(home.join("app.ini"), settings).unwrap();
    Cmd::new(gitea(home, &["migrate"])).run().ok();
    let user: [&str; 6] = [
        "--username=team",
        "--password=not-a-secret",
        "--email=team@example.com",
        "--must-change-password=false",
        "--access-token",
        "--admin",
    ];
    let made: String = Cmd::new(gitea(home, &[&["admin", "user", "create"], &user[..]].concat())).run().ok().out;
    let token: &str = made.split_whitespace().find(|word| word.len() == 40).unwrap();
    let _server: Listening = Listening::start(&mut gitea(home, &["web"]), address);

    let (first, url): (Lab, String) = (Lab::new(), format!("http://team:{token}@{address}/team/repo.git"));
    wait_until("Gitea", || first.try_git(&["push", "-q", &url, "main"]).code == Some(0));
    eight_clones_draw_200_distinct_numbers(&url);

    let (one, two): (Lab, Lab) = (member(&url, "timeout = \"1m\""), member(&url, "timeout = \"1m\""));
    let (a, b): (Tab, Tab) = (light(&one, "a"), light(&two, "b"));
    a.tabs(&["role", "claim", "lead"]).ok();
    b.tabs(&["role", "claim", "lead"]).exit(4);
    a.tabs(&["leave"]).ok();
    assert_eq!(b.json(&["role", "claim", "lead"])["token"], 2);
    let stranger: Lab = member(&format!("http://{address}/team/repo.git"), "");
    assert_eq!(error_kind(&stranger, &["step", "next"], 1), "unauthorised");
}
