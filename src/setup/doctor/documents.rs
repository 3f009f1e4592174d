//! Reads every stored file that is neither a record nor a snapshot, and sets aside those that are damaged.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::operation;
use crate::os::files;
use crate::project::Project;
use crate::record::Records;
use crate::run::trust;
use crate::store::{self, AnyDocument, Versioned, journal};
use crate::tab::Tab;
use crate::util::error::{Error, Result};
use crate::util::notice;

/// A stored file, how to read it, and what its user must know if it has to go.
struct StoredFile {
    path: PathBuf,
    read: fn(&Path) -> Result<()>,
    consequence: &'static str,
}

fn documents(project: &Project) -> Result<Vec<StoredFile>> {
    fn read_as<T: Versioned>(path: &Path) -> Result<()> {
        store::read_file::<T>(path).map(drop)
    }
    let document = |path, read, consequence| StoredFile { path, read, consequence };
    let mut all = vec![
        document(project.state.settings(), read_as::<crate::project::Settings> as fn(&Path) -> _, "it is written anew"),
        document(
            project.state.trusted(),
            read_as::<trust::Commands>,
            "no command is trusted until you run `tabs trust`",
        ),
        document(
            project.state.monitor(),
            read_as::<AnyDocument>,
            "if you had a core.fsmonitor program of your own, set it again",
        ),
        document(project.state.agents(), read_as::<AnyDocument>, "`tabs init --agent NAME` sets each agent up again"),
        document(project.state.pins(), read_as::<crate::status::pins::Pins>, "no message is pinned any more"),
    ];
    let reports =
        files::list(&project.state.check_reports())?.into_iter().filter(|path| !files::name_of(path).starts_with('.'));
    all.extend(reports.map(|path| StoredFile {
        path,
        read: read_as::<AnyDocument>,
        consequence: "its checks will run again",
    }));
    for tab in Records::<Tab>::of(project).readable()? {
        let sidecar = tab.sidecar(project);
        // One that was there before the tab is someone's own.
        if !sidecar.adopted(tab.entered).unwrap_or_default().iter().any(|name| sidecar.step_claims().ends_with(name)) {
            let read = |path: &Path| files::read_json::<Value>(path).map(drop);
            all.push(StoredFile {
                path: sidecar.step_claims(),
                read,
                consequence: "the tab's next claim fills it again",
            });
        }
    }
    Ok(all)
}

/// Lists the documents that cannot be read, and the journals that have torn lines.
pub fn problems(project: &Project) -> Result<Vec<String>> {
    let unreadable = documents(project)?.into_iter().filter_map(|document| (document.read)(&document.path).err());
    let mut problems: Vec<String> = unreadable.map(|error: Error| error.message).collect();
    for path in journal::all(&project.state)? {
        match journal::torn_lines(&path) {
            Ok(torn) if torn.is_empty() => {}
            Ok(torn) => {
                problems.push(format!("{} has {}", path.display(), crate::util::text::count(torn.len(), "torn line")))
            }
            Err(error) => problems.push(error.message),
        }
    }
    Ok(problems)
}

/// Sets damaged documents aside, and blanks torn lines.
pub fn fix(project: &Project) -> Result<()> {
    for StoredFile { path, read, consequence } in documents(project)? {
        if read(&path).is_err_and(|error| store::is_damage(&error)) {
            let place = store::set_aside(&project.state, &path)?;
            let report = format!("{} was damaged, and is now {}; {consequence}", path.display(), place.display());
            operation::record(project, None, "repair", &report);
            notice::warn(report);
        }
    }
    for tab in Records::<Tab>::of(project).readable()? {
        tab.sidecar(project).restore_step_claims()?;
    }
    journal::all(&project.state)?.iter().try_for_each(|path| journal::blank_torn_lines(path))
}
