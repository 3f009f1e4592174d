//! Lands drafts and other files in a folder, each merged with the version that it started from.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::change::{FolderLock, Plan};
use super::draft::FolderDraft;
use super::{Folder, Version, bytes};
use crate::git::{self, RepoPath};
use crate::merge::newest::Written;
use crate::merge::{Conflicts, Method, Resolution};
use crate::operation::Operation;
use crate::os::{self, files, interrupt};
use crate::project::Project;
use crate::promote::{Landed, draft};
use crate::tab::Tab;
use crate::util::error::{Error, Kind, Result};
use crate::util::text;

/// The files that a promote names, by their paths in one folder.
pub struct Sources<'a> {
    pub folder: Folder<'a>,
    files: BTreeMap<RepoPath, PathBuf>,
}

impl<'a> Sources<'a> {
    /// Reads the arguments of a promote. Returns `None` if they are all for the repository.
    pub fn named(project: &'a Project, tab: &Tab, arguments: &[OsString]) -> Result<Option<Self>> {
        let found: Vec<_> = arguments.iter().map(|it| locate(project, tab, it.as_ref())).collect::<Result<_>>()?;
        let Some((FolderDraft { folder, .. }, _)) = found.iter().flatten().next() else { return Ok(None) };
        let mut sources = Self { folder: folder.clone(), files: BTreeMap::new() };
        for found in found {
            let Some((draft, source)) = found.filter(|(draft, _)| draft.folder.key == sources.folder.key) else {
                return Err(Error::usage(format!("only some of these files are for {}", sources.folder.path()))
                    .hint("promote the files of each folder, and those of the repository, by themselves"));
            };
            let inside = files::walk(&source)?;
            if inside.is_empty() {
                return Err(Error::new(Kind::NotFound, format!("there is no file at {}", source.display()))
                    .hint("`tabs draft PATH` makes a draft"));
            }
            for file in inside {
                let path = draft.path.join(RepoPath::within(&source, &file).unwrap_or_default());
                if sources.files.insert(path.clone(), file.clone()).is_some_and(|other| other != file) {
                    return Err(
                        Error::usage(format!("two different files would land as {path}")).hint("name only one of them")
                    );
                }
            }
        }
        Ok(Some(sources))
    }
}

/// Finds the place in a folder that an argument is for, and its source. It names a draft, a drafted file or `SRC:DEST`.
fn locate<'a>(project: &'a Project, tab: &Tab, argument: &Path) -> Result<Option<(FolderDraft<'a>, PathBuf)>> {
    if Folder::all(project)?.is_empty() {
        return Ok(None);
    }
    let read = |part: &[u8]| git::path_argument(os::path_from_bytes(part).as_os_str());
    let find = |name: &Path| {
        let places =
            [&project.folder, &tab.sidecar(project).root].map(|start| files::resolve_parent(&start.join(name)));
        places.iter().find(|file| file.symlink_metadata().is_ok()).unwrap_or(&places[0]).clone()
    };
    let (whole, name) = (os::path_bytes(argument), read(os::path_bytes(argument)));
    let split = whole.iter().rposition(|byte| *byte == b':').filter(|_| find(&name).symlink_metadata().is_err());
    if let Some(colon) = split
        && let Some((folder, path)) = Folder::named(project, &read(&whole[colon + 1..]))?
    {
        let source = find(&read(&whole[..colon]));
        if !tab.holds(project, &source) {
            return Err(Error::refused(format!("{} is not in the folders of tab {}", source.display(), tab.id))
                .hint("a tab lands only its own files"));
        }
        let is_into = source.is_file() && (whole.ends_with(b"/") || path.on_disk(&folder.root).is_dir());
        let path = if is_into { path.join(files::name_of(&source)) } else { path };
        return Ok(Some((FolderDraft::of(&folder, tab, &path), source)));
    }
    let named = || Ok(Folder::named(project, &name)?.map(|(folder, path)| FolderDraft::of(&folder, tab, &path)));
    let draft = FolderDraft::at(project, tab, &find(&name))?.map_or_else(named, |draft| Ok::<_, Error>(Some(draft)))?;
    Ok(draft.map(|draft| {
        let file = draft.file();
        (draft, file)
    }))
}

/// Lands all of the files or none. `message` goes into the operation log.
pub fn land(tab: &Tab, sources: &Sources, message: &str, overwrite: bool) -> Result<Landed> {
    let (folder, project) = (&sources.folder, sources.folder.project);
    folder.require_usable()?;
    tab.require_confined(project, &Vec::from_iter(sources.files.keys().map(|path| folder.path().join(path))))?;
    interrupt::cancellable(|| {
        let lock = FolderLock::take(folder)?;
        let (mut plan, mut resolved, mut conflicts, mut offered) =
            (Plan::default(), Vec::new(), Conflicts::default(), Vec::new());
        for (path, source) in &sources.files {
            let (draft, file, now) = (FolderDraft::of(folder, tab, path), folder.merged_file(path), folder.read(path)?);
            let name = RepoPath::from_bytes(os::path_bytes(source.file_name().unwrap_or_default().as_ref()));
            let ([base, drafted], mine) = (draft.read()?, folder.read_below(source.parent().unwrap_or(source), &name)?);
            // Where there is a draft, the remembered version is that draft's start and no other file's.
            let is_rival = drafted.is_some() && *source != draft.file();
            let base = base.filter(|_| !is_rival);
            if base.is_some()
                && bytes(&mine).is_some_and(draft::has_markers)
                && !bytes(&base).is_some_and(draft::has_markers)
            {
                return Err(draft::is_unresolved(source));
            }
            let start = match bytes(&mine).filter(|_| file.goes_by_time() && (mine != base || *source != draft.file()))
            {
                Some(content) => {
                    let written =
                        if overwrite { Written::now(Some(&tab.id)) } else { Written::of_file(source, Some(&tab.id)) };
                    let landed =
                        bytes(&now).filter(|now| *now != content).map(|now| folder.note_time(path, now)).transpose()?;
                    if let Some(later) = landed.iter().flatten().find(|landed| landed.time > written.time && !overwrite)
                    {
                        return Err(later.refusal(&folder.name_of(path)));
                    }
                    file.note(project.repo.objects.hash(content)?, written)?;
                    let resolution =
                        Resolution { path: folder.name_of(path), strategy: Method::Newest, superseded_by: None };
                    resolved.extend((landed.is_some() && base != now && !overwrite).then_some(resolution));
                    &now
                }
                None if overwrite => &now,
                None if base.is_none() && now.is_some() && bytes(&now) != bytes(&mine) => {
                    return Err(draft::has_unknown_base(&[&folder.name_of(path)]));
                }
                None => &base,
            };
            let versions = [start, &now, &mine].map(bytes);
            match file.merge(versions, &mut resolved)? {
                Some(merged) => plan.add(path, now.clone(), with_mode(merged, [&now, &mine])),
                None => conflicts.add(&file, versions)?,
            }
            offered.extend((!is_rival).then_some((draft, mine)));
        }
        if !conflicts.is_empty() {
            let error =
                Error::new(Kind::Conflict, format!("this work conflicts in {}", text::some_of(&conflicts.paths)));
            return Err(conflicts.attach_to(error, draft::WAY_OUT_OF_CONFLICT));
        }
        let paths = plan.names(folder);
        let what = format!(
            "landed {} in {}: {}",
            text::count(paths.len(), "file"),
            folder.path(),
            text::one_line(message.trim())
        );
        plan.carry_out(&lock, Some(tab), Operation::new(Some(&tab.id), "promote", what))?;
        offered.iter().try_for_each(|(draft, mine)| draft.set_base(mine))?;
        Ok(Landed { paths, resolved, ..Landed::nothing(project.shared_tip()?) })
    })
}

/// Gives merged content the mode of the first of these versions that exists.
pub(super) fn with_mode(content: Option<Vec<u8>>, versions: [&Version; 2]) -> Version {
    versions.into_iter().flatten().map(|(mode, _)| *mode).next().zip(content)
}
