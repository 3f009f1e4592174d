//! What particular cmdlets do with their arguments.

use std::path::Path;
use std::sync::Arc;

use super::super::super::invocation;
use super::super::action::Action;
use super::super::action::FileChange::{self, Add, DeleteAll, Edit, MoveAway, Overwrite, Replace};
use super::super::change::{SOME_FILE, some_file_in};
use super::super::program::PIDS;
use super::super::windows;
use super::super::word::{self, UNKNOWN};
use super::parameters::Bound;
use super::value::{Argument, Value, one, texts};
use super::{PowerShell, lines};
use crate::git;
use crate::os::files;

macro_rules! with_paths {
    ($own:literal) => {
        concat!("path=0 pspath|lp|literalpath= filter= include= exclude= force credential= ", $own)
    };
}

/// The cmdlets, each with its aliases and its parameters.
const CMDLETS: &[(&str, &str)] = &[
    ("remove-item ri rm rmdir del erase rd", with_paths!("recurse stream=")),
    ("set-content sc", with_paths!("value=1 passthru nonewline encoding= asbytestream stream=")),
    ("add-content ac", with_paths!("value=1 passthru nonewline encoding= asbytestream stream=")),
    ("clear-content clc", with_paths!("stream=")),
    ("copy-item cpi copy cp", with_paths!("destination=1 container recurse passthru")),
    ("move-item mi move mv", with_paths!("destination=1 passthru")),
    ("rename-item rni ren", "path=0 pspath|lp|literalpath= newname=1 force passthru credential="),
    ("new-item ni", "path=0 name= type|itemtype= target|value= force credential="),
    ("mkdir md", "path=0 name= force"),
    (
        "out-file",
        "filepath|path=0 pspath|lp|literalpath= encoding=1 append force nooverwrite|noclobber width= nonewline inputobject=",
    ),
    ("tee-object tee", "filepath|path=0 pspath|lp|literalpath= append encoding= variable= inputobject="),
    (
        "export-csv epcsv export-clixml start-transcript",
        "path=0 pspath|lp|literalpath= append delimiter= encoding= depth= *",
    ),
    ("invoke-webrequest iwr invoke-restmethod irm", "outfile= *"),
    ("expand-archive", "path=0 pspath|literalpath= destinationpath=1 force passthru"),
    ("compress-archive", "path=0 pspath|literalpath= destinationpath=1 compressionlevel= update force passthru"),
    ("set-location sl cd chdir", "path=0 pspath|lp|literalpath= passthru stackname="),
    ("push-location pushd", "path=0 pspath|lp|literalpath= passthru stackname="),
    ("pop-location popd", "*"),
    ("get-location gl pwd", "*"),
    (
        "get-childitem gci dir ls",
        "path=0 pspath|lp|literalpath= filter=1 include= exclude= s|r|recurse depth= force name attributes= followsymlink \
         ad|directory af|file ah|h|hidden ar|readonly as|system",
    ),
    ("get-item gi resolve-path rvpa convert-path cvpa", with_paths!("relative")),
    ("get-content gc type cat", "path=0 pspath|lp|literalpath= encoding= *"),
    ("join-path", "pspath|path=0 childpath=1 additionalchildpath=+ resolve"),
    (
        "split-path",
        "path=0 pspath|lp|literalpath= parent leaf resolve leafbase extension qualifier noqualifier isabsolute",
    ),
    ("write-output echo write", "inputobject=+ *"),
    ("foreach-object % foreach", "*"),
    ("where-object ? where select-object select", "*"),
    ("sort-object sort out-string get-unique", "*"),
    ("get-process gps ps get-ciminstance get-wmiobject", "pid|id= *"),
    ("stop-process spps kill", "processname|name= id=0 inputobject= passthru force"),
    (
        "start-process saps start",
        "pspath|path|filepath=0 args|argumentlist=1 workingdirectory= rse|redirectstandarderror= rsi|redirectstandardinput= \
         rso|redirectstandardoutput= verb= windowstyle= environment= credential= *",
    ),
    ("invoke-expression iex", "command=0"),
    ("set-alias sal new-alias nal", "name=0 value=1 description= option= scope= *"),
];

/// These are aliases on Windows, and programs elsewhere. Their arguments tell which is meant.
const ALSO_PROGRAMS: [&str; 8] = ["rm", "rmdir", "cp", "mv", "mkdir", "tee", "ls", "kill"];

/// Returns what is known of `values` once a filter has picked some: for files, only their folders.
pub fn some_of(values: &[Value]) -> Vec<Value> {
    let vague = |value: &Value| match value {
        Value::Item(path) if values.len() > 1 && !path.contains(SOME_FILE) => {
            Value::Item(some_file_in(&Path::new(path).parent().unwrap_or(Path::new("/")).to_string_lossy()))
        }
        other => other.clone(),
    };
    let mut some: Vec<Value> = values.iter().map(vague).collect();
    some.dedup_by_key(|value| value.text());
    some
}

impl PowerShell<'_> {
    /// Follows a cmdlet, and returns its output. Returns `None` if `typed` names none that is known.
    pub fn cmdlet(&mut self, typed: &str, arguments: &[Argument], input: Option<&[Value]>) -> Option<Vec<Value>> {
        let values: Vec<Value> = arguments.iter().flat_map(|argument| argument.values.clone()).collect();
        let words = texts(&values);
        let alias = match invocation::program_name(typed) {
            // Windows PowerShell has these aliases too.
            name if matches!(&*name, "curl" | "wget")
                && words.iter().any(|word| word.eq_ignore_ascii_case("-outfile")) =>
            {
                "iwr".to_owned()
            }
            name if name == "cd.." => {
                return self.cmdlet("cd", &[Argument { is_parameter: false, values: one("..") }], None);
            }
            _ if typed.to_lowercase().ends_with(".exe") => return None,
            name => name,
        };
        let (names, table) = CMDLETS.iter().find(|(names, _)| names.split(' ').any(|known| known == alias))?;
        let Some(bound) = Bound::new(table, arguments) else {
            let why = format!("the arguments of {typed} are not understood");
            return (!ALSO_PROGRAMS.contains(&alias.as_str())).then(|| self.give_up(why));
        };
        if bound.is_on("whatif") {
            return Some(Vec::new());
        }
        // A value may be the whole content of a file.
        let brief =
            |word: &String| if word.len() > 200 || word.contains('\n') { "...".to_owned() } else { word::shown(word) };
        let line: Arc<str> =
            [typed.to_owned()].iter().chain(&words).map(brief).collect::<Vec<String>>().join(" ").into();
        let (name, piped) = (names.split(' ').next().unwrap_or_default(), input.unwrap_or_default());
        Some(match name {
            "get-location" => self.variable("pwd"),
            "get-childitem" => self.children(&bound, input),
            "get-item" => self.paths(&bound, input).iter().map(|path| self.item(path)).collect(),
            "get-content" => {
                let content = |path: &String| self.shell.written_to(path).unwrap_or(UNKNOWN.into());
                self.paths(&bound, input).iter().map(content).collect::<String>().lines().flat_map(one).collect()
            }
            "join-path" => {
                let below = [bound.texts("childpath"), bound.texts("additionalchildpath")].concat().join("/");
                let starts = if bound.has("path") { bound.texts("path") } else { texts(piped) };
                starts.iter().flat_map(|start| one(format!("{start}/{below}"))).collect()
            }
            "split-path" => self.paths(&bound, input).iter().flat_map(|path| one(self.split(path, &bound))).collect(),
            "write-output" if input.is_none() => values,
            "write-output" | "sort-object" => piped.to_vec(),
            "foreach-object" => match &values[..] {
                [Value::Text(member)] => self.member(piped, &member.to_lowercase(), &[]),
                blocks => self.for_each("_", piped, blocks),
            },
            "where-object" => {
                self.for_each("_", &[], &values);
                some_of(piped)
            }
            "get-process" => one(if bound.has("id") { UNKNOWN.to_string() } else { PIDS.to_owned() }),
            "invoke-expression" => match bound.text("command").unwrap_or_else(|| lines(piped)) {
                script if script.starts_with(UNKNOWN) => one(UNKNOWN),
                script => self.evaluate(&script),
            },
            "start-process" => self.start_process(&bound),
            _ => {
                self.act(name, &bound, input, &line);
                piped.to_vec()
            }
        })
    }

    /// Follows a cmdlet that changes something, rather than giving output.
    fn act(&mut self, name: &str, bound: &Bound, input: Option<&[Value]>, line: &Arc<str>) {
        let (adds, placed) = (bound.is_on("append"), bound.text("destinationpath").map(|path| self.at_home(&path)));
        match name {
            "remove-item" => self.change_each(&self.paths(bound, input), DeleteAll, line),
            "clear-content" => self.change_each(&self.paths(bound, input), Overwrite, line),
            "add-content" => self.change_each(&self.paths(bound, None), Add, line),
            "out-file" | "tee-object" | "export-csv" if adds => self.change_each(&self.paths(bound, None), Add, line),
            "set-content" | "out-file" | "tee-object" | "export-csv" => {
                // Files come down the pipeline only where the content is given by name.
                let paths = self.paths(bound, input.filter(|_| bound.has("value")));
                self.change_each(&paths, Overwrite, line);
                let given =
                    [bound.texts("value"), bound.texts("inputobject"), texts(input.unwrap_or_default())].concat();
                paths
                    .iter()
                    .filter(|_| name != "export-csv")
                    .for_each(|path| self.shell.note_content(path, &given.join("\n")));
            }
            "invoke-webrequest" => self.change_each(&bound.texts("outfile"), Overwrite, line),
            "expand-archive" => self.change_each(&[some_file_in(placed.as_deref().unwrap_or("."))], Edit, line),
            "compress-archive" => self.change_each(placed.as_slice(), Overwrite, line),
            "copy-item" | "move-item" => {
                let (sources, moves) = (self.paths(bound, input), name == "move-item");
                let target = self.at_home(&bound.text("destination").unwrap_or(".".to_owned()));
                let words: Vec<&str> = sources.iter().map(String::as_str).collect();
                self.shell.put((&words, &target), true, if moves { Replace } else { Overwrite }, line, self.actions);
                self.change_each(if moves { &sources } else { &[] }, MoveAway, line);
            }
            // The new name is in the same folder, and never that of another file.
            "rename-item" => self.change_each(&self.paths(bound, input), MoveAway, line),
            "new-item" | "mkdir" => {
                let folders = if bound.has("path") { bound.texts("path") } else { vec![".".to_owned()] };
                let named = |folder: &String| {
                    [self.at_home(folder)].into_iter().chain(bound.text("name")).collect::<Vec<String>>().join("/")
                };
                let paths: Vec<String> = folders.iter().map(named).collect();
                match bound.text("itemtype").unwrap_or_default().to_lowercase().chars().next() {
                    kind if name == "mkdir" || kind == Some('d') => self.shell.new_folders(
                        &paths.iter().map(String::as_str).collect::<Vec<&str>>(),
                        line,
                        self.actions,
                    ),
                    None | Some('f') => {
                        self.change_each(&paths, if bound.is_on("force") { Overwrite } else { Add }, line)
                    }
                    Some(_) => self.change_each(&paths, Replace, line),
                }
            }
            "set-location" | "push-location" | "pop-location" => {
                let stays = (name == "push-location").then(|| ".".to_owned());
                let target = self.paths(bound, input).pop().or(stays);
                let builtin =
                    [("push-location", "pushd"), ("pop-location", "popd")].into_iter().find(|(of, _)| *of == name);
                self.shell.change_folder(builtin.map_or("cd", |(_, builtin)| builtin), target.as_deref());
            }
            "stop-process" => {
                let ids = [bound.texts("id"), bound.texts("inputobject"), texts(input.unwrap_or_default())].concat();
                if bound.has("name") || ids.iter().any(|id| id.contains(PIDS)) {
                    self.actions.push(Action::KillByName { line: line.to_string() });
                }
            }
            "set-alias" => {
                let alias = bound.text("name").zip(bound.text("value"));
                self.commands.extend(alias.map(|(name, meant)| (name.to_lowercase(), Value::Text(meant))));
            }
            _ => {}
        }
    }

    fn change_each(&mut self, paths: &[String], change: FileChange, line: &Arc<str>) {
        // A drive such as `Env:` holds no files.
        let is_file = |path: &&String| path.contains(UNKNOWN) || self.shell.path(path).is_some();
        for path in paths.iter().filter(is_file).collect::<Vec<&String>>() {
            self.shell.change(path, change, line, self.actions);
        }
    }

    /// Lists the paths that a cmdlet is given, by a parameter or down the pipeline.
    fn paths(&self, bound: &Bound, input: Option<&[Value]>) -> Vec<String> {
        self.narrowed(self.given_paths(bound, input), bound)
    }

    fn given_paths(&self, bound: &Bound, input: Option<&[Value]>) -> Vec<String> {
        let with_hidden = bound.is_on("force") || bound.is_on("hidden");
        let patterns =
            bound.texts("path").into_iter().flat_map(|word| self.shell.glob(&self.at_home(&word), with_hidden));
        let piped = input.filter(|_| !bound.has("path") && !bound.has("literalpath")).unwrap_or_default();
        patterns.chain(bound.texts("literalpath").iter().map(|word| self.at_home(word))).chain(texts(piped)).collect()
    }

    /// Keeps the paths that `-Filter`, `-Include` and `-Exclude` let through. With `-Recurse`, a folder that they
    /// hold back is still searched.
    fn narrowed(&self, paths: Vec<String>, bound: &Bound) -> Vec<String> {
        let (wanted, unwanted) = ([bound.texts("filter"), bound.texts("include")].concat(), bound.texts("exclude"));
        let narrow = |path: String| {
            let name = files::name_of(Path::new(&*self.shell.slashed(&path))).to_lowercase();
            let fits = |pattern: &String| git::glob_matches(pattern.to_lowercase(), &name.as_str().into());
            let is_folder = || self.shell.path(&path).is_some_and(|path| path.is_dir());
            match !unwanted.iter().any(fits) && (wanted.is_empty() || wanted.iter().any(fits) || path.contains(UNKNOWN))
            {
                true => Some(path),
                false => (bound.is_on("recurse") && is_folder()).then(|| some_file_in(&path)),
            }
        };
        paths.into_iter().filter_map(narrow).collect()
    }

    fn item(&self, word: &str) -> Value {
        let path = self.shell.path(word).map(|path| files::resolve_parent(&path));
        Value::Item(path.map_or(word.to_owned(), |path| path.to_string_lossy().into_owned()))
    }

    /// Lists what `Get-ChildItem` finds. A folder stands for all that `-Recurse` would find in it.
    fn children(&self, bound: &Bound, input: Option<&[Value]>) -> Vec<Value> {
        let is_folder = |word: &str| self.shell.path(word).is_some_and(|path| path.is_dir());
        let (recurses, mut roots) = (bound.is_on("recurse"), self.given_paths(bound, input));
        roots.extend((roots.is_empty() && input.is_none()).then(|| ".".to_owned()));
        // The folders that a wildcard matches are listed themselves.
        let opens = recurses || !bound.texts("path").iter().any(|word| word.contains(['*', '?']));
        let inside = |root: String| match self.shell.path(&root).filter(|path| opens && path.is_dir()) {
            Some(folder) => {
                let is_shown = |name: &String| bound.is_on("force") || bound.is_on("hidden") || !name.starts_with('.');
                let names = files::list(&folder).unwrap_or_default().into_iter().map(|path| files::name_of(&path));
                names.filter(is_shown).map(|name| format!("{root}/{name}")).collect()
            }
            None => vec![root],
        };
        let mut found = self.narrowed(roots.into_iter().flat_map(inside).collect(), bound);
        found.retain(|path| match is_folder(path) {
            true => recurses || !bound.is_on("file"),
            false => path.contains(UNKNOWN) || !bound.is_on("directory"),
        });
        let value = |path: &String| match bound.is_on("name") {
            true => Value::Text(files::name_of(Path::new(path))),
            false => self.item(path),
        };
        found.iter().map(value).collect()
    }

    fn split(&self, path: &str, bound: &Bound) -> String {
        let path = self.shell.slashed(path);
        let (parent, leaf) = path.trim_end_matches('/').rsplit_once('/').unwrap_or(("", &path));
        let asks_other =
            ["leafbase", "extension", "qualifier", "noqualifier", "isabsolute"].iter().any(|it| bound.has(it));
        match bound.is_on("leaf") {
            _ if asks_other || path.contains(UNKNOWN) => UNKNOWN.into(),
            true => leaf.to_owned(),
            false => parent.to_owned(),
        }
    }

    fn start_process(&mut self, bound: &Bound) -> Vec<Value> {
        for file in ["redirectstandardoutput", "redirectstandarderror"].iter().filter_map(|name| bound.text(name)) {
            self.shell.redirect_to(&file, false, self.actions);
        }
        let mut child = self.shell.clone();
        bound.text("workingdirectory").iter().for_each(|folder| child.change_folder("cd", Some(&self.at_home(folder))));
        let words = [bound.texts("filepath"), windows::split(&bound.texts("argumentlist").join(" "))].concat();
        child.program(&words, UNKNOWN.into(), self.actions);
        one(UNKNOWN)
    }
}
