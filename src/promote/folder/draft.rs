//! Keeps a tab's drafts of a folder's files, each with the version that it started from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Folder, Version, bytes};
use crate::git::{self, Mode, RepoPath};
use crate::merge::newest::Written;
use crate::merge::{Conflicts, Resolution};
use crate::os::{self, files};
use crate::project::Project;
use crate::snapshot::{self, Cause, Reach, Saved, Subject};
use crate::tab::Tab;
use crate::util::error::{Error, Kind, Result};
use crate::util::{notice, text};

/// One draft, which need not exist yet.
pub struct FolderDraft<'a> {
    pub folder: Folder<'a>,
    pub path: RepoPath,
    sidecar: PathBuf,
    /// The paths of the draft and of its base in the sidecar.
    places: [RepoPath; 2],
}

impl<'a> FolderDraft<'a> {
    /// Names a tab's draft of a file.
    pub(super) fn of(folder: &Folder<'a>, tab: &Tab, path: &RepoPath) -> Self {
        let sidecar = tab.sidecar(folder.project);
        let place = |top: PathBuf| RepoPath::from(files::name_of(&top)).join(&folder.key).join(path);
        let places = [sidecar.folder_drafts(), sidecar.folder_bases()].map(place);
        Self { folder: folder.clone(), path: path.clone(), sidecar: sidecar.root, places }
    }

    /// Finds the draft, or the folder of drafts, at a resolved path.
    pub(super) fn at(project: &'a Project, tab: &Tab, file: &Path) -> Result<Option<Self>> {
        let top = |folder: &Folder| tab.sidecar(project).folder_drafts().join(&folder.key);
        Ok(Folder::all(project)?
            .iter()
            .find_map(|folder| Some(Self::of(folder, tab, &RepoPath::within(&top(folder), file)?))))
    }

    /// Returns where the draft lies.
    pub fn file(&self) -> PathBuf {
        self.places[0].on_disk(&self.sidecar)
    }

    /// Reads the version that it started from, and then the draft.
    pub fn read(&self) -> Result<[Version; 2]> {
        Ok([
            self.folder.read_below(&self.sidecar, &self.places[1])?,
            self.folder.read_below(&self.sidecar, &self.places[0])?,
        ])
    }

    fn write(&self, place: &RepoPath, version: &Version) -> Result<()> {
        // This proves that no link is on the way.
        if self.folder.read_below(&self.sidecar, place)? == *version {
            return Ok(());
        }
        let file = place.on_disk(&self.sidecar);
        let Some((mode, content)) = version else { return files::remove(&file) };
        // Others who can read the shared tree may not be meant to read the folder.
        place.parents().take(1).try_for_each(|top| files::make_private_folder(&top.on_disk(&self.sidecar)))?;
        git::put_file(&file, *mode, content)
    }

    /// Replaces the version that it starts from.
    pub(super) fn set_base(&self, base: &Version) -> Result<()> {
        self.write(&self.places[1], base)
    }

    /// Replaces the draft, and then its base. A base that ran ahead would make the draft undo what has landed.
    fn set(&self, draft: &Version, base: &Version) -> Result<()> {
        self.write(&self.places[0], draft).and_then(|()| self.set_base(base))
    }
}

impl Folder<'_> {
    /// Notes when a file's version was written, unless that is known.
    pub(super) fn note_time(&self, path: &RepoPath, content: &[u8]) -> Result<Option<Written>> {
        let file = self.merged_file(path);
        let Some(id) = file.goes_by_time().then(|| self.project.repo.objects.hash(content)).transpose()? else {
            return Ok(None);
        };
        let noted = file.written(&[id])?;
        let written = noted.clone().unwrap_or_else(|| Written::of_file(&path.on_disk(&self.root), None));
        noted.map_or_else(|| file.note(id, written.clone()), |_| Ok(())).map(|()| Some(written))
    }
}

/// Drafts the files that those of the names stand for which lead into a folder, and takes these names out. Returns where
/// the drafts are.
pub fn draft(project: &Project, tab: &Tab, names: &mut Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    let mut wanted = BTreeMap::<PathBuf, (FolderDraft, Version)>::new();
    for name in std::mem::take(names) {
        let Some((folder, path)) = Folder::named(project, &name)? else {
            names.push(name);
            continue;
        };
        folder.require_usable()?;
        let top = path.on_disk(&folder.root);
        let mut paths: Vec<RepoPath> =
            files::walk(&top)?.iter().filter_map(|it| RepoPath::within(&folder.root, it)).collect();
        if top.is_dir() {
            let is_plain =
                |path: &RepoPath| path.on_disk(&folder.root).symlink_metadata().is_ok_and(|found| found.is_file());
            paths.retain(|path| path.is_trackable() && is_plain(path));
        }
        if paths.is_empty() {
            let file = FolderDraft::of(&folder, tab, &path).file();
            let new = if top.is_dir() { file.join("NAME") } else { file };
            files::make_private_folder(&tab.sidecar(project).folder_drafts())?;
            return Err(Error::new(Kind::NotFound, format!("there is no file at {}", top.display()))
                .hint(format!("a new file needs no copy; write it as {}", new.display())));
        }
        for path in paths {
            let draft = FolderDraft::of(&folder, tab, &path);
            wanted.insert(draft.file(), (draft, folder.read(&path)?));
        }
    }
    let mut edited = Vec::new();
    for (file, (draft, now)) in &wanted {
        let [base, mine] = draft.read()?;
        edited.extend(
            (mine.is_some() && mine != base && mine != *now).then(|| RepoPath::from_bytes(os::path_bytes(file))),
        );
    }
    if !edited.is_empty() {
        return Err(crate::promote::draft::is_edited(&edited));
    }
    wanted.values().try_for_each(|(draft, now)| draft.set(now, now))?;
    Ok(wanted.into_keys().collect())
}

/// Lists a tab's drafts in the folders that are trusted.
fn all<'a>(project: &'a Project, tab: &Tab) -> Result<Vec<FolderDraft<'a>>> {
    let mut drafts = Vec::new();
    for file in files::walk(&tab.sidecar(project).folder_drafts())?.iter().filter(|file| !file.is_symlink()) {
        drafts.extend(FolderDraft::at(project, tab, file)?.filter(|draft| draft.folder.require_usable().is_ok()));
    }
    Ok(drafts)
}

/// Lists those of a tab's drafts that differ from the version that they started from.
pub fn edited<'a>(project: &'a Project, tab: &Tab) -> Result<Vec<FolderDraft<'a>>> {
    let mut drafts = all(project, tab)?;
    drafts.retain(|draft| draft.read().is_ok_and(|[base, mine]| base != mine));
    Ok(drafts)
}

/// Lists the drafts whose content has not landed, whatever has become of their folder.
pub fn unlanded(project: &Project, tab: &Tab) -> Result<Vec<PathBuf>> {
    let (drafts, bases) = (tab.sidecar(project).folder_drafts(), tab.sidecar(project).folder_bases());
    let content =
        |file: &Path| file.symlink_metadata().is_ok_and(|found| found.is_file()).then(|| std::fs::read(file).ok())?;
    let mut unlanded = Vec::new();
    for file in files::walk(&drafts)? {
        let (mine, base) = (content(&file), content(&bases.join(file.strip_prefix(&drafts).unwrap_or(&file))));
        let draft = FolderDraft::at(project, tab, &file)?.filter(|draft| draft.folder.require_usable().is_ok());
        let now = || draft.and_then(|draft| draft.folder.read(&draft.path).ok()?).map(|(_, bytes)| bytes);
        unlanded.extend((mine.is_none() || mine != base && mine != now()).then_some(file));
    }
    Ok(unlanded)
}

/// Merges what has changed in the folders into each draft. Returns the names of the drafts that changed.
/// `saved` gets the snapshot from before the first change, even if this fails later.
pub fn refresh(
    project: &Project,
    tab: &Tab,
    saved: &mut Option<Saved>,
    resolved: &mut Vec<Resolution>,
) -> Result<Vec<RepoPath>> {
    let (mut changed, mut conflicts) = (Vec::new(), Conflicts::default());
    for draft in all(project, tab)? {
        let (folder, name, file) =
            (&draft.folder, draft.folder.name_of(&draft.path), draft.folder.merged_file(&draft.path));
        let read = || Ok((draft.read()?, folder.read(&draft.path)?));
        let Some(([base, mine], now)) = notice::or_warn(&format!("the draft of {name} is not merged"), read()) else {
            continue;
        };
        if base == now || base.is_none() && mine != now && !file.goes_by_time() {
            continue;
        }
        if let (Some(now), Some(mine)) = (bytes(&now), bytes(&mine).filter(|_| mine != base)) {
            folder.note_time(&draft.path, now)?;
            file.note(project.repo.objects.hash(mine)?, Written::of_file(&draft.file(), Some(&tab.id)))?;
        }
        let versions = [&base, &now, &mine].map(bytes);
        let merged = match (file.merge(versions, resolved)?, versions) {
            (Some(merged), _) => merged,
            (None, [Some(base), Some(ours), Some(theirs)])
                if let Some(marked) = git::with_conflict_markers([base, ours, theirs]) =>
            {
                conflicts.add(&file, versions).map(|()| Some(marked))?
            }
            (None, _) => {
                let line = format!("tabs promote --overwrite -m MSG {}", os::quote_path(&draft.file()));
                notice::warn(format!(
                    "the draft of {name} cannot be merged; keep yours with `{line}`, or delete the draft"
                ));
                conflicts.add(&file, versions)?;
                continue;
            }
        };
        if saved.is_none() {
            let subject = Subject::tab(project, tab);
            *saved = Some(snapshot::save(project, &subject, Cause::Guard, Reach::Usual, "before merging into drafts")?);
        }
        let mode = mine.as_ref().map_or(Mode::File, |(mode, _)| *mode);
        draft.set(&merged.map(|content| (mode, content)), &now)?;
        changed.push(name);
    }
    if conflicts.is_empty() {
        return Ok(changed);
    }
    let error = Error::new(Kind::Conflict, format!("the drafts conflict with {}", text::some_of(&conflicts.paths)));
    let hint =
        format!("resolve the conflicts in {}, and promote again", tab.sidecar(project).folder_drafts().display());
    Err(conflicts.attach_to(error, &hint))
}
