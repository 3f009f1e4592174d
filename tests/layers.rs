//! Holds the source to the layers that src/lib.rs lists.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};

/// These modules only parse, call one command and render.
const DOORS: [&str; 5] = ["agent", "cli", "console", "mcp", "tui"];

/// A door may import other doors and these: the commands, plumbing, and plain types that requests hold.
const OPEN_TO_DOORS: [&str; 8] = [
    "commands",
    "os",
    "util",
    "store::name",
    // These only describe each agent and its payloads.
    "agents",
    // The demo is a client of the `tabs` program, and clears its environment with these.
    "git::isolate",
    "git::UNGUARDED",
    "tab::VARIABLE",
];

/// Maps each file's path under src/ to its text.
type Sources = BTreeMap<String, String>;

fn sources() -> Sources {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    let read = |path: &Path| {
        (path.strip_prefix(&root).unwrap().to_str().unwrap().to_owned(), std::fs::read_to_string(path).unwrap())
    };
    files.filter(|path| path.extension().is_some_and(|end| end == "rs")).map(|path| read(&path)).collect()
}

/// Numbers the layers from the top. Each paragraph of `mod` lines in lib.rs is one.
fn layers(lib: &str) -> BTreeMap<&str, usize> {
    let lines = lib.split("\n\n").enumerate().flat_map(|(layer, text)| text.lines().map(move |line| (line, layer)));
    lines.filter_map(|(line, layer)| Some((line.strip_prefix("mod ")?.strip_suffix(';')?, layer))).collect()
}

/// Reads a path or a `use` tree that continues `path`, and adds each full path that it names.
fn expand(mut path: Vec<String>, tokens: &[TokenTree], found: &mut Vec<Vec<String>>) {
    let is = |token: &TokenTree, sign: char| matches!(token, TokenTree::Punct(punct) if punct.as_char() == sign);
    match tokens {
        [TokenTree::Group(list), ..] => {
            let items: Vec<TokenTree> = list.stream().into_iter().collect();
            let items = items.split(|token| is(token, ',')).filter(|item| !item.is_empty());
            return items.for_each(|item| expand(path.clone(), item, found));
        }
        [TokenTree::Ident(name), rest @ ..] => {
            match name.to_string().as_str() {
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                "self" => {}
                name => path.push(name.to_owned()),
            }
            if let [first, second, rest @ ..] = rest
                && is(first, ':')
                && is(second, ':')
            {
                return expand(path, rest, found);
            }
        }
        _ => {}
    }
    found.push(path);
}

/// Finds the paths that start with `crate::` or `super::`, in imports, code and macros alike.
fn find_paths(module: &[String], tokens: TokenStream, found: &mut Vec<Vec<String>>) {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let word = |index: usize| {
        tokens
            .get(index)
            .filter(|token| !matches!(token, TokenTree::Group(_)))
            .map(TokenTree::to_string)
            .unwrap_or_default()
    };
    for (index, token) in tokens.iter().enumerate() {
        let before = |steps: usize| word(index.wrapping_sub(steps));
        match token {
            TokenTree::Group(body) if before(2) == "mod" => {
                find_paths(&[module, &[before(1)]].concat(), body.stream(), found)
            }
            TokenTree::Group(group) => find_paths(module, group.stream(), found),
            TokenTree::Ident(name)
                if (name == "crate" || name == "super") && word(index + 1) == ":" && before(3) != "super" =>
            {
                expand(module.to_vec(), &tokens[index..], found);
            }
            _ => {}
        }
    }
}

/// Returns a shortest way along imports that leads from a module back to itself.
fn cycle<'a>(imports: &'a BTreeMap<String, BTreeSet<String>>, start: &'a str) -> Option<Vec<&'a str>> {
    let (mut ways, mut seen) = (std::collections::VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(way) = ways.pop_front() {
        for next in imports.get(way[way.len() - 1]).into_iter().flatten().filter(|next| seen.insert(*next)) {
            let longer = [&way[..], &[next.as_str()]].concat();
            if next == start {
                return Some(longer);
            }
            ways.push_back(longer);
        }
    }
    None
}

fn violations(sources: &Sources) -> BTreeSet<String> {
    let layers = layers(&sources["lib.rs"]);
    let mut imports: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    let mut found = BTreeSet::new();
    for (file, text) in sources.iter().filter(|(file, _)| *file != "lib.rs" && !file.starts_with("bin/")) {
        let module: Vec<String> =
            file.trim_end_matches(".rs").split('/').filter(|part| *part != "mod").map(str::to_owned).collect();
        let (from, mut paths) = (module[0].as_str(), Vec::new());
        find_paths(&module, text.parse().unwrap(), &mut paths);
        for path in paths.iter().filter(|path| path.first().is_none_or(|to| to != from)) {
            let Some(to) = path.first().filter(|to| layers.contains_key(to.as_str())) else {
                found.insert(format!("{file} imports from the top of the crate"));
                continue;
            };
            imports.entry(from.to_owned()).or_default().insert(to.clone());
            if layers[to.as_str()] < layers[from] {
                found.insert(format!("{file} imports {to}, which is in a layer above it"));
            }
            let path = path.join("::");
            let is_open =
                DOORS.iter().chain(&OPEN_TO_DOORS).any(|open| format!("{path}::").starts_with(&format!("{open}::")));
            if DOORS.contains(&from) && !is_open {
                found.insert(format!("{file} reaches past commands for {path}"));
            }
        }
    }
    let cycles =
        imports.keys().filter_map(|start| cycle(&imports, start).filter(|way| way.iter().min() == way.first()));
    found.extend(cycles.map(|way| format!("these import each other: {}", way.join(" -> "))));
    found
}

#[test]
fn imports_point_down_and_doors_go_through_commands() {
    let found = violations(&sources());
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn each_kind_of_wrong_import_is_noticed() {
    let lib = &sources()["lib.rs"];
    let noticed = |files: &[(&str, &str)]| {
        let sources = files
            .iter()
            .chain(&[("lib.rs", lib.as_str())])
            .map(|(file, text)| (file.to_string(), text.to_string()))
            .collect();
        violations(&sources).into_iter().collect::<Vec<_>>().join("\n")
    };
    for text in [
        "use crate::promote::sync;",
        "use crate::{os::{self, files}, promote as other};",
        "use super::super::promote;",
        "fn f() { format!(\"{}\", crate::promote::NAME); }",
        "struct S { field: crate::promote::Work }",
        "mod inner { use super::super::super::promote; }",
    ] {
        assert_eq!(
            noticed(&[("tab/owner.rs", text)]),
            "tab/owner.rs imports promote, which is in a layer above it",
            "{text}"
        );
    }
    assert_eq!(
        noticed(&[(
            "tab/mod.rs",
            "// crate::cli\npub(crate) const A: &str = \"crate::cli\"; mod tests { use super::*; }"
        )]),
        ""
    );
    assert_eq!(noticed(&[("tab/mod.rs", "use crate::*;")]), "tab/mod.rs imports from the top of the crate");
    assert_eq!(
        noticed(&[
            ("git/mod.rs", "use crate::os;"),
            ("os/mod.rs", "use crate::store;"),
            ("store/mod.rs", "use crate::git;")
        ]),
        "these import each other: git -> os -> store -> git"
    );
    assert_eq!(
        noticed(&[("mcp/mod.rs", "use crate::{commands, store::{self, name::TabId}};")]),
        "mcp/mod.rs reaches past commands for store"
    );
}
