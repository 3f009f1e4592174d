//! Random trees under random settings, landed by `tabs` in one repository and by `git merge` in its copy.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use fastrand::Rng;

use super::mount::Mount;
use crate::lab::{Lab, Place, Ran};

/// Each with its spellings, which a file system may take for one name.
const NAMES: [&[&[u8]]; 8] = [
    &[b"a", b"A"],
    &[b"doc.txt", b"Doc.txt", b"DOC.txt"],
    &[b"a.txt"],
    &[b"run.up"],
    &[b"-two words*"],
    &[b"new\nline\\\""],
    &["\u{e9}".as_bytes(), "e\u{301}".as_bytes(), "\u{c9}".as_bytes()],
    &[b"caf\xe9"],
];
const CONTENTS: [&str; 6] = ["", "one\n", "one\ntwo\n", "no end", "$Id$\nthree\n", "\0binary\r\n"];
const ATTRIBUTES: [&str; 4] = ["* text=auto\n", "*.txt text eol=crlf\n", "*.txt ident\n", "*.up filter=upper\n"];
const SETTINGS: [&str; 12] = [
    "git config core.autocrlf true",
    "git config core.eol crlf",
    "git config core.fileMode false",
    "git config core.symlinks false",
    "git config core.precomposeUnicode true",
    "git config core.sharedRepository group",
    "git config core.untrackedCache true",
    "git config core.splitIndex true",
    "git config index.skipHash true",
    "git update-index --index-version 4",
    "git config filter.upper.smudge 'tr a-z A-Z'; git config filter.upper.clean 'tr A-Z a-z'",
    "git sparse-checkout set a",
];

/// By path, a mode and a content.
type Tree = BTreeMap<Vec<u8>, (&'static str, &'static str)>;

struct Generator {
    random: Rng,
    caseless: bool,
    /// How each name is spelt, where a tree can have only one spelling.
    spelling: [usize; NAMES.len()],
    /// With the names as indexes into [`NAMES`], and then into their spellings.
    files: BTreeMap<Vec<(usize, usize)>, (&'static str, &'static str)>,
    attributes: Option<&'static str>,
}

impl Generator {
    fn next_tree(&mut self) -> Tree {
        let random: &mut Rng = &mut self.random;
        self.files.retain(|_, _| random.u32(..5) > 0);
        for _ in 0..random.u32(2..8) {
            // Git overlooks case only in ASCII, and the file system takes only UTF-8.
            let names: usize = NAMES.len() - if self.caseless { 2 } else { 0 };
            let part = |_| (random.usize(..names), if self.caseless { 0 } else { random.usize(..2) });
            let mut path: Vec<(usize, usize)> = (0..3).map(part).collect();
            path.iter_mut().for_each(|(name, spelling)| *spelling %= NAMES[*name].len());
            path.truncate(random.choice([1, 1, 2, 2, 3]).unwrap());
            let path = random.choice(self.files.keys()).filter(|_| random.bool()).cloned().unwrap_or(path);
            self.files.retain(|other, _| !other.starts_with(&path) && !path.starts_with(other));
            let file = match random.choice(["100644", "100644", "100644", "100755", "120000", "160000"]).unwrap() {
                "120000" => ("120000", random.choice(["a", "../a", "nowhere"]).unwrap()),
                mode => (mode, random.choice(CONTENTS).unwrap()),
            };
            self.files.insert(path, file);
        }
        self.spelling.iter_mut().for_each(|spelling| *spelling += usize::from(random.u32(..3) == 0));
        if random.u32(..3) == 0 {
            self.attributes = random.choice(ATTRIBUTES);
        }
        let spell = |(name, own): &(usize, usize)| {
            NAMES[*name][if self.caseless { self.spelling[*name] % NAMES[*name].len() } else { *own }]
        };
        let files =
            self.files.iter().map(|(path, file)| (path.iter().map(spell).collect::<Vec<_>>().join(&b'/'), *file));
        files.chain(self.attributes.map(|rules| (b".gitattributes".to_vec(), ("100644", rules)))).collect()
    }
}

/// Commits the trees, one after another, on the branch `next` of a repository.
fn import(remote: &Place, trees: &[Tree]) {
    let mut stream: Vec<u8> = Vec::new();
    for (number, tree) in trees.iter().enumerate() {
        let from: &str = if number == 0 { "from refs/heads/main\n" } else { "" };
        stream.extend(format!("commit refs/heads/next\ncommitter a <a> 1 +0000\ndata 0\n{from}deleteall\n").bytes());
        stream.extend(b"M 100644 inline README.md\ndata 7\nreadme\n");
        for (path, (mode, content)) in tree {
            let path: String = path.iter().map(|byte| format!("\\{byte:03o}")).collect();
            stream.extend(match *mode {
                "160000" => format!("M {mode} {:040} \"{path}\"\n", content.len() + 1).into_bytes(),
                _ => format!("M {mode} inline \"{path}\"\ndata {}\n{content}\n", content.len()).into_bytes(),
            });
        }
    }
    remote.cmd("git", &["fast-import", "--quiet"]).stdin(stream).run().ok();
}

/// Every file, link and folder with its mode and content, then the index and what git makes of it.
fn state(place: &Place) -> Vec<String> {
    let walk = walkdir::WalkDir::new(&place.dir).min_depth(1).sort_by_file_name().into_iter();
    let describe = |path: &Path| {
        let content: Vec<u8> = match path.read_link() {
            Ok(target) => target.as_os_str().as_bytes().to_vec(),
            Err(_) => std::fs::read(path).unwrap_or_default(),
        };
        let mode: u32 = path.symlink_metadata().unwrap().permissions().mode();
        format!("{:?} {mode:o} {:?}", path.strip_prefix(&place.dir).unwrap(), OsStr::from_bytes(&content))
    };
    let files = walk.filter_entry(|entry| entry.file_name() != ".git").map(|entry| describe(entry.unwrap().path()));
    let index: String =
        place.sh("touch -d @1 .git/index && git ls-files -st && git status --porcelain=v2 && git write-tree").ok().out;
    files.chain(index.lines().map(str::to_owned)).collect()
}

/// Returns how many landings were compared.
fn compare(seed: u64, mount: Option<&Mount>) -> usize {
    const LANDINGS: usize = 4;
    let (random, caseless): (Rng, bool) = (Rng::with_seed(seed), mount.is_some());
    let mut generator: Generator =
        Generator { random, caseless, spelling: [0; NAMES.len()], files: BTreeMap::new(), attributes: None };
    let trees: Vec<Tree> = (0..LANDINGS).map(|_| generator.next_tree()).collect();
    let random: &mut Rng = &mut generator.random;
    let mut setup: Vec<&str> = SETTINGS.into_iter().filter(|_| random.u32(..6) == 0).collect();
    // Git names a split index's other half by the hash that this setting leaves out, and then cannot find it.
    let split: bool = setup.iter().any(|line| line.contains("splitIndex"));
    setup.retain(|line| !(split && line.contains("skipHash")));
    let work: [&str; 3] = ["echo u >untracked", "echo s >staged; git add --sparse staged", "echo e >>README.md"];
    setup.extend(work.into_iter().filter(|_| random.u32(..3) == 0));

    let remote: Lab = Lab::new();
    import(&remote, &trees);
    let [by_tabs, by_git]: [Place; 2] = ["tabs", "git"].map(|name| {
        let place: Place = remote.at(mount.map_or(&remote.home, |mount| &mount.folder).join(format!("{name}{seed}")));
        remote.git(&["clone", "-q", ".", place.dir.to_str().unwrap()]);
        place.sh(&format!("set -e; {}", setup.join("; "))).ok();
        place
    });
    for landing in 0..LANDINGS {
        let commit: String = remote.git(&["rev-parse", &format!("next~{}", LANDINGS - 1 - landing)]);
        remote.git(&["update-ref", "refs/heads/main", &commit]);
        // An old index makes git read every file. Otherwise the clock decides whether new attributes make one look edited.
        [&by_tabs, &by_git].iter().for_each(|place| drop(place.sh("touch -d @1 .git/index").ok()));
        let (merged, pulled): (Ran, Ran) =
            (by_git.try_git(&["merge", "-q", "--ff-only", &commit]), by_tabs.tabs(&["pull"]));
        let case: String =
            format!("TABS_DIFFERENTIAL_SEED={seed}, landing {landing}, {setup:?}\n{}\n{}", merged.err, pulled.err);
        // Git stops at some changes that lose nothing, as where new attributes make a file look edited.
        if merged.code != Some(0) {
            eprintln!("git refused {case}");
            return landing;
        }
        assert_eq!(pulled.code, Some(0), "{case}");
        let [ours, theirs]: [Vec<String>; 2] = [&by_tabs, &by_git].map(state);
        let only = |one: &[String], other: &[String]| {
            one.iter().filter(|line| !other.contains(line)).cloned().collect::<Vec<String>>()
        };
        assert!(
            ours == theirs,
            "{case}\nonly by tabs: {:#?}\nonly by git: {:#?}",
            only(&ours, &theirs),
            only(&theirs, &ours)
        );
    }
    LANDINGS
}

fn compare_seeds(default: u64, mount: Option<&Mount>) {
    let setting = |name: &str| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let first: u64 = setting("TABS_DIFFERENTIAL_SEED").unwrap_or(1);
    let count: u64 = setting("TABS_DIFFERENTIAL_CASES").unwrap_or(default);
    let compared: usize = (first..first + count).map(|seed| compare(seed, mount)).sum();
    eprintln!("compared {compared} landings");
    assert!(compared as u64 >= count * 3, "git refused too many of the landings");
}

#[test]
fn random_trees_land_as_they_do_by_git() {
    compare_seeds(24, None);
}

#[test]
#[ignore = "needs python3-fusepy and /dev/fuse"]
fn random_trees_land_as_they_do_by_git_where_case_is_ignored() {
    compare_seeds(6, Some(&Mount::new()));
}
