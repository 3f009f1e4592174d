//! A real Gitea on loopback, which `.ci/gitea` installs.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::server::{Listening, free_address};
use super::system::clean;
use super::{Cmd, Lab, wait_until};

const NOBODY: u32 = 65_534;

/// A server with the user `team`. It ends when it is dropped.
pub struct Gitea {
    pub address: SocketAddr,
    token: String,
    _server: Listening,
    _folder: TempDir,
}

fn command(home: &Path, arguments: &[&str]) -> Command {
    let mut command = clean(std::env::var_os("TABS_TEST_GITEA").expect("TABS_TEST_GITEA names the program"), home);
    command.args(arguments).arg("--work-path").arg(home).arg("--config").arg(home.join("app.ini"));
    // Gitea does not run as root.
    #[cfg(unix)]
    if rustix::process::geteuid().is_root() {
        use std::os::unix::process::CommandExt;
        for path in [home, &home.join("app.ini")] {
            std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        command.uid(NOBODY).gid(NOBODY).env("USER", "nobody");
    }
    command
}

impl Gitea {
    pub fn start() -> Self {
        let (folder, address) = (tempfile::tempdir().unwrap(), free_address());
        let (home, ip, port) = (folder.path(), address.ip(), address.port());
        let settings = format!(
            "[server]\nHTTP_ADDR = {ip}\nHTTP_PORT = {port}\nROOT_URL = http://{address}/\n\
             LOCAL_ROOT_URL = http://{address}/\nDISABLE_SSH = true\nOFFLINE_MODE = true\n\
             [database]\nDB_TYPE = sqlite3\nSQLITE_TIMEOUT = 60000\n[security]\nINSTALL_LOCK = true\n\
             [repository]\nENABLE_PUSH_CREATE_USER = true\nDEFAULT_PUSH_CREATE_PRIVATE = false\n\
             [cron.update_checker]\nENABLED = false\n"
        );
        std::fs::write(home.join("app.ini"), settings).unwrap();
        Cmd::new(command(home, &["migrate"])).run().ok();
        let user = "admin user create --username=team --password=not-a-secret --email=team@example.com \
                    --must-change-password=false --access-token --admin";
        let made = Cmd::new(command(home, &user.split(' ').collect::<Vec<_>>())).run().ok().out;
        let token = made.split_whitespace().find(|word| word.len() == 40).unwrap().to_owned();
        Self { address, token, _server: Listening::start(&mut command(home, &["web"]), address), _folder: folder }
    }

    /// The repository's URL, with the credentials.
    pub fn url(&self) -> String {
        format!("http://team:{}@{}/team/project.git", self.token, self.address)
    }

    /// Makes the repository from a lab's, and logs that lab in to git and to `tea`.
    pub fn publish(&self, lab: &Lab) {
        let server = format!("http://{}", self.address);
        lab.write("../.git-credentials", format!("http://team:{}@{}\n", self.token, self.address));
        lab.git(&["config", "--global", "credential.helper", "store"]);
        lab.git(&["remote", "add", "origin", &format!("{server}/team/project.git")]);
        wait_until("Gitea", || lab.try_git(&["push", "-qu", "origin", "main"]).code == Some(0));
        self.log_in(lab);
        wait_until("the first push", || Self::api(lab, "GET branches/main")["name"] == "main");
    }

    pub fn log_in(&self, lab: &Lab) {
        let server = format!("http://{}", self.address);
        lab.cmd("tea", &["login", "add", "--name=work", "--url", &server, "--token", &self.token]).run().ok();
    }

    /// Lets only pull requests change the branches that match a pattern.
    pub fn protect(lab: &Lab, pattern: &str) {
        assert_eq!(Self::api(lab, &format!("POST branch_protections -f 'rule_name={pattern}'"))["enable_push"], false);
    }

    /// The shell line that merges a pull request. Gitea learns of a push in the background, and refuses until then.
    pub fn merge_line(number: &str, style: &str) -> String {
        let pull = format!("repos/team/project/pulls/{number}");
        format!(
            "for try in $(seq 600); do\n\
             tea api --login=work --method=POST -f Do={style} {pull}/merge >/dev/null 2>&1\n\
             tea api --login=work {pull} 2>&1 | grep -q '\"merged\": *true' && exit\n\
             sleep 0.1\ndone; exit 1\n"
        )
    }

    pub fn merge(lab: &Lab, number: u64, style: &str) {
        lab.sh(&Self::merge_line(&number.to_string(), style)).ok();
    }

    /// Calls the API with a method, a path below the repository and any fields, all given as in a shell.
    pub fn api(lab: &Lab, call: &str) -> Value {
        let (method, rest) = call.split_once(' ').unwrap();
        let (path, fields) = rest.split_once(' ').unwrap_or((rest, ""));
        let ran = lab.sh(&format!("tea api --login=work --method={method} {fields} repos/team/project/{path}"));
        serde_json::from_str(&ran.out).unwrap_or_default()
    }
}
