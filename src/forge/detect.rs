//! Works out which forge a remote is on. It asks no server, so no token goes to a host that it is not for.

use serde::Deserialize;

use super::Forge;
use super::gitea::Gitea;
use super::github::GitHub;
use super::gitlab::GitLab;
use super::program::{self, Api};
use crate::config::Config;
use crate::git::Location;
use crate::project::Project;
use crate::util::error::Result;
use crate::util::text;

/// The values of `tabs.forge`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ForgeKind {
    GitHub,
    GitLab,
    Gitea,
    None,
}

impl TryFrom<String> for ForgeKind {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text::fold(text.trim()).as_str() {
            "github" => Ok(Self::GitHub),
            "gitlab" => Ok(Self::GitLab),
            "gitea" => Ok(Self::Gitea),
            "none" => Ok(Self::None),
            _ => Err(format!("{text:?} is no forge; use \"github\", \"gitlab\", \"gitea\" or \"none\"")),
        }
    }
}

/// Returns the forge of a remote, or `None` if no installed program is known to serve its host.
pub fn detect<'a>(project: &'a Project, remote: &str) -> Result<Option<Box<dyn Forge + 'a>>> {
    let chosen: Option<ForgeKind> = Config::personal(&project.repo, "tabs.forge")?;
    let locations = project.repo.locations(remote);
    let real = locations.iter().filter(|location| location.is_ssh).filter_map(behind_ssh_alias);
    // A host that a program knows comes first, since an alias of it is of no use to the program.
    for location in locations.iter().cloned().chain(real) {
        let kinds = [ForgeKind::GitHub, ForgeKind::GitLab, ForgeKind::Gitea].into_iter();
        for kind in kinds.filter(|kind| chosen.is_none_or(|chosen| chosen == *kind)) {
            if let Some(forge) = open(project, kind, &location, false)? {
                return Ok(Some(forge));
            }
        }
    }
    chosen.zip(locations.first()).map_or(Ok(None), |(kind, location)| open(project, kind, location, true))
}

fn open<'a>(
    project: &'a Project,
    kind: ForgeKind,
    at: &Location,
    is_chosen: bool,
) -> Result<Option<Box<dyn Forge + 'a>>> {
    let (host, path) = (at.host.trim_start_matches("ssh.").trim_start_matches("altssh."), at.path.clone());
    let with_host = |program: &'static str, usual: &str, variable: &str| {
        // `glab` answers with the variable of a key's name, whatever the host.
        let output = program::run_without(&["USER"], program, &["config", "get", "user", &format!("--host={host}")])?;
        let is_named = std::env::var(variable).is_ok_and(|value| host_of(&value).0 == host);
        let serves = output.is_some_and(|it| {
            let has_user = it.status.success() && String::from_utf8_lossy(&it.stdout).split_whitespace().count() == 1;
            is_chosen || is_named || host == usual || has_user
        });
        Result::<_>::Ok(serves.then(|| Api { project, program, account: host.to_owned() }))
    };
    Ok(match kind {
        ForgeKind::GitHub => with_host("gh", "github.com", "GH_HOST")?.map(|api| Box::new(GitHub { api, path }) as _),
        ForgeKind::GitLab => {
            with_host("glab", "gitlab.com", "GITLAB_HOST")?.map(|api| Box::new(GitLab { api, path }) as _)
        }
        ForgeKind::Gitea => {
            tea_login(at)?.map(|account| Box::new(Gitea { api: Api { project, program: "tea", account }, path }) as _)
        }
        ForgeKind::None => None,
    })
}

/// Splits a URL, or a host with or without a port, into the host and the port.
fn host_of(address: &str) -> (String, Option<u16>) {
    let authority = address.rsplit("://").next().and_then(|rest| rest.split('/').next()).unwrap_or_default();
    let (host, port) = authority.split_once(':').unwrap_or((authority, ""));
    (host.to_lowercase(), port.parse().ok())
}

/// Finds the name under which `tea` is logged in to a host.
fn tea_login(location: &Location) -> Result<Option<String>> {
    #[derive(Deserialize)]
    struct Login {
        name: String,
        url: String,
        #[serde(default)]
        ssh_host: String,
    }
    let listing = program::run("tea", &["login", "list", "--output=json"])?;
    let logins: Vec<Login> = listing.and_then(|output| serde_json::from_slice(&output.stdout).ok()).unwrap_or_default();
    let serves = |login: &Login| match location.is_ssh {
        true => [&login.url, &login.ssh_host].iter().any(|address| host_of(address).0 == location.host),
        false => host_of(&login.url) == (location.host.clone(), location.web_port),
    };
    Ok(logins.into_iter().find(serves).map(|login| login.name))
}

/// Returns the location with the host that ssh's config gives for it, if that is another.
fn behind_ssh_alias(location: &Location) -> Option<Location> {
    let output = program::run("ssh", &["-G", "--", &location.host]).ok()??;
    let settings = String::from_utf8_lossy(&output.stdout).into_owned();
    let host = settings.lines().find_map(|line| line.strip_prefix("hostname "))?.to_lowercase();
    (host != location.host).then(|| Location { host, ..location.clone() })
}
