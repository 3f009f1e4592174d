//! Programs that write or delete the files that they are given.

use std::sync::Arc;

use super::super::options::{Options, Style, Table};
use super::action::Action;
use super::action::FileChange::{self, Add, Delete, DeleteAll, Edit, MoveAway, Overwrite, Replace};
use super::change::some_file_in;
use super::walk::ShellState;

/// The programs, each with its options. One that goes by several names is known by the first.
const PROGRAMS: &[(&str, &str)] = &[
    ("rm rmdir unlink", "r|R|recursive"),
    ("shred", "n|iterations= s|size= random-source="),
    ("truncate", "s|size= r|reference="),
    ("cp", "t|target-directory= T|no-target-directory S|suffix="),
    ("mv", "t|target-directory= T|no-target-directory S|suffix="),
    ("ln", "t|target-directory= T|n|no-dereference|no-target-directory S|suffix="),
    ("install", "d|directory t|target-directory= T|no-target-directory S|suffix= m|mode= o|owner= g|group="),
    (
        "rsync",
        "n|dry-run list-only remove-source-files e|rsh= f|filter= exclude= include= exclude-from= include-from= \
         files-from= B= M= T= chmod= chown= timeout= port= bwlimit= log-file= link-dest= max-size= min-size=",
    ),
    ("scp", "c= D= F= i= J= l= o= P= S= X="),
    ("tee sponge", "a|append"),
    ("sed gsed", "i|in-place? e|expression= f|file= l|line-length="),
    ("perl ruby", "i|in-place? e|E|expression= I= M? m? F? x? r? W?"),
    ("awk gawk", "i|include= e|source|expression= f|file= v|assign= F|field-separator="),
    ("yq", "i|inplace|in-place o|output-format= p|input-format= I|indent="),
    ("dos2unix unix2dos", "i|info?"),
    ("gzip gunzip bzip2 bunzip2 xz unxz", "c|stdout t|test l|list S|suffix= T|threads="),
    ("touch", "r|reference= d|date= t="),
    ("mkdir mkfifo", "m|mode="),
    ("chmod chown chgrp", "reference="),
    ("sort", "o|output= k|key= t|field-separator= S|buffer-size= T|temporary-directory="),
    ("dd", ""),
    (
        "patch gpatch",
        "dry-run d|directory= o|output= i|input= p|strip= r|reject-file= B= D= F|fuzz= g= V= Y= z|suffix=",
    ),
    ("apply_patch applypatch", ""),
    (
        "tar gtar bsdtar",
        "x|get|extract c|create r|append u|update O|to-stdout f|file= C|directory= T|files-from= exclude= \
         X|exclude-from= I= b= H= g=",
    ),
    ("unzip", "d= P= l t p v c z Z"),
    ("zip", "b= n= P= t= Z="),
    (
        "curl",
        "o|output= O|remote-name output-dir= D|dump-header= b|cookie= c|cookie-jar= A= C= d|data= e= E= F|form= \
         H|header= K= m= P= Q= r= t= T= u= U= w= x= X|request= y= Y= z=",
    ),
    (
        "wget",
        "O|output-document= o|output-file= P|directory-prefix= spider a= A= B= D= e= i= I= l= n= Q= R= t= T= U= w= X=",
    ),
];

/// Tells whether `rsync` and `scp` take a word for a path on another machine. One letter is a drive.
fn is_remote(word: &str) -> bool {
    word.split_once(':').is_some_and(|(host, _)| host.len() > 1 && !host.contains('/'))
}

/// Rewrites the old form of `tar`'s options, `cfz FILE`, as `-czf FILE`.
fn with_dash(words: &[String]) -> Vec<String> {
    let mut words = words.to_vec();
    if let Some(letters) = words.first_mut().filter(|word| !word.starts_with('-')) {
        *letters = format!("-{}{}", letters.replace('f', ""), if letters.contains('f') { "f" } else { "" });
    }
    words
}

/// Lists the files that a patch in the format of Codex's `apply_patch` names.
fn patched_files(patch: &str) -> impl Iterator<Item = &str> {
    let headers = patch.lines().filter_map(|line| line.trim_start().strip_prefix("*** ")?.split_once(':'));
    headers.filter(|(kind, _)| kind.ends_with(" File") || *kind == "Move to").map(|(_, path)| path.trim())
}

fn each<'a>(words: impl IntoIterator<Item = &'a str>, change: FileChange) -> Vec<(String, FileChange)> {
    words.into_iter().map(|word| (word.to_owned(), change)).collect()
}

/// Lists the values of these options, other than the `-` that stands for the output.
fn files_of<'a>(options: &'a Options, names: &'a [&str]) -> impl Iterator<Item = &'a str> {
    let given = options.given.iter().filter(|given| names.contains(&given.name));
    given.filter_map(|given| given.value).filter(|file| *file != "-")
}

impl ShellState {
    /// Adds the actions of a program that writes or deletes files. Returns false if `name` is no such program.
    pub fn writer(
        &self,
        name: &str,
        words: &[String],
        input: &str,
        line: impl Fn() -> String,
        actions: &mut Vec<Action>,
    ) -> bool {
        let Some((names, table)) = PROGRAMS.iter().find(|(names, _)| names.split(' ').any(|known| known == name))
        else {
            return false;
        };
        let name = names.split(' ').next().unwrap_or(name);
        let words = if name == "tar" { &with_dash(words) } else { words };
        let options = Table(table).read(words, if name == "perl" { Style::Leading } else { Style::Gnu });
        let line = line().into();
        match name {
            _ if matches!(words, [only] if only == "--help" || only == "--version") => {}
            "install" if options.has("directory") => self.new_folders(&options.positional(), &line, actions),
            "mkdir" => self.new_folders(&options.positional(), &line, actions),
            "cp" | "mv" | "ln" | "install" => self.copy(name, &options, &line, actions),
            "rsync" | "scp" => self.copy_between_machines(&options, &line, actions),
            _ => {
                let changes = self.changes(name, &options, input);
                changes.iter().for_each(|(word, change)| self.change(word, *change, &line, actions));
            }
        }
        if name == "truncate" && options.positional().iter().any(|word| self.path(word).is_none()) {
            actions.push(Action::RemoveSome);
        }
        true
    }

    /// Adds the actions of making these folders. It changes nothing to make one that is there.
    pub fn new_folders(&self, words: &[&str], line: &Arc<str>, actions: &mut Vec<Action>) {
        let missing = words.iter().filter(|word| !self.path(word).is_some_and(|path| path.is_dir()));
        missing.for_each(|word| self.change(word, Add, line, actions));
    }

    fn copy(&self, name: &str, options: &Options, line: &Arc<str>, actions: &mut Vec<Action>) {
        let mut sources = options.positional();
        let here = (name == "ln" && sources.len() == 1).then_some(".");
        let Some(target) = options.value("target-directory").or(here).or_else(|| sources.pop()) else { return };
        // For `ln -n` only a link to a folder is no folder.
        let is_link = self.path(target).is_some_and(|path| path.is_symlink());
        let may_enter = !options.has("no-target-directory") || name == "ln" && !is_link;
        self.put((&sources, target), may_enter, if name == "cp" { Overwrite } else { Replace }, line, actions);
        sources.iter().filter(|_| name == "mv").for_each(|word| self.change(word, MoveAway, line, actions));
    }

    fn copy_between_machines(&self, options: &Options, line: &Arc<str>, actions: &mut Vec<Action>) {
        let paths = options.positional();
        let Some((target, sources)) = paths.split_last().filter(|_| !options.has_any(&["dry-run", "list-only"])) else {
            return;
        };
        for source in sources {
            let source_name = source.rsplit(':').next().unwrap_or(source);
            // Of a folder that is named with a slash, the content is copied.
            let content = some_file_in(".");
            let source_name = if source.ends_with('/') || *source == "." { &content } else { source_name };
            if !is_remote(target) {
                self.put((&[source_name], target), true, Edit, line, actions);
            }
            if options.has("remove-source-files") && !is_remote(source) {
                self.change(source, MoveAway, line, actions);
            }
        }
    }

    /// Lists the files that a program changes, and how.
    fn changes(&self, name: &str, options: &Options, input: &str) -> Vec<(String, FileChange)> {
        let paths = options.positional();
        let somewhere_in = |option: &str| vec![(some_file_in(options.value(option).unwrap_or(".")), Edit)];
        let has_script = options.has_any(&["expression", "file"]);
        match name {
            "rm" => each(paths, if options.has("recursive") { DeleteAll } else { Delete }),
            "shred" => each(paths, Delete),
            "truncate" => each(paths, Overwrite),
            "tee" => each(paths, if options.has("append") { Add } else { Overwrite }),
            "sed" if options.has("in-place") => {
                // BSD's `sed` takes the backup's suffix as the next word.
                let is_suffix = |word: &&str| word.is_empty() || word.starts_with('.') && !word.contains('/');
                let has_suffix =
                    paths.len() > 1 && is_suffix(&paths[0]) && (paths[0].is_empty() || !self.may_exist(paths[0]));
                each(paths.into_iter().skip(usize::from(has_suffix) + usize::from(!has_script)), Edit)
            }
            "perl" if options.has("in-place") => each(paths.into_iter().skip(usize::from(!has_script)), Edit),
            "awk" if options.value("include").is_some_and(|library| library.starts_with("inplace")) => {
                each(paths.into_iter().skip(usize::from(!has_script)).filter(|word| !word.contains('=')), Edit)
            }
            "yq" if options.has("in-place") => each(paths.last().copied(), Edit),
            "dos2unix" if !options.has("info") => each(paths, Edit),
            "gzip" if !options.has_any(&["stdout", "test", "list"]) => {
                each(paths.into_iter().filter(|word| *word != "-"), Edit)
            }
            "touch" => each(paths, Add),
            // The first word is the mode or the owner, unless that was read as an option, as `-x` is.
            "chmod" => {
                let has_mode = paths.len() > 1 && !options.has("reference");
                each(paths.into_iter().skip(usize::from(has_mode)), Add)
            }
            "sort" => each(files_of(options, &["output"]), Overwrite),
            "dd" => each(paths.iter().filter_map(|word| word.strip_prefix("of=")), Overwrite),
            "patch" if !options.has("dry-run") => match options.value("output").or(paths.first().copied()) {
                Some("-") => Vec::new(),
                Some(file) => match options.value("directory").filter(|_| !file.starts_with('/')) {
                    Some(folder) => vec![(format!("{folder}/{file}"), Edit)],
                    None => each([file], Edit),
                },
                None => somewhere_in("directory"),
            },
            "apply_patch" => each(patched_files(paths.first().unwrap_or(&input)), Edit),
            "tar" if options.has("extract") && !options.has("to-stdout") => somewhere_in("directory"),
            "tar" if options.has("create") => each(files_of(options, &["file"]), Overwrite),
            "tar" if options.has_any(&["append", "update"]) => each(files_of(options, &["file"]), Add),
            "unzip" if !paths.is_empty() && !options.has_any(&["l", "t", "p", "v", "c", "z", "Z"]) => somewhere_in("d"),
            "zip" => each(paths.first().copied().filter(|word| *word != "-"), Add),
            "curl" => {
                let placed = |file: &str| match options.value("output-dir") {
                    Some(folder) => (format!("{folder}/{file}"), Overwrite),
                    None => (file.to_owned(), Overwrite),
                };
                let named = if options.has("remote-name") { somewhere_in("output-dir") } else { Vec::new() };
                let others = each(files_of(options, &["dump-header", "cookie-jar"]), Overwrite);
                files_of(options, &["output"]).map(placed).chain(named).chain(others).collect()
            }
            "wget" => {
                let saves = !paths.is_empty() && !options.has_any(&["output-document", "spider"]);
                let named = if saves { somewhere_in("directory-prefix") } else { Vec::new() };
                [named, each(files_of(options, &["output-document", "output-file"]), Overwrite)].concat()
            }
            _ => Vec::new(),
        }
    }
}
