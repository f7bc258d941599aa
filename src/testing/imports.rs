//! Imports point one way, and the pure core touches nothing outside itself.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use itertools::Itertools;

/// The modules of `src`. Each may use only those before it.
const ORDER: &str = "limits identity error activity fields text passages reach reduce visibility index query \
                     rules search clock random signing logging metrics sync net membership store config maintenance \
                     service http control server demo cli";
/// The pure core ends before this module.
const FIRST_IMPURE: &str = "clock";
const IMPURE_WORDS: [&str; 6] =
    ["tokio", "hyper", "std::fs", "Instant", "SystemTime", "DateTime::now"];

/// The text of a module's files, without their tests and comments.
fn source(path: &Path) -> String {
    if path.is_dir() {
        let entries = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
        return entries
            .filter(|it| it.file_stem().unwrap() != "tests")
            .map(|it| source(&it))
            .collect();
    }
    let text = fs::read_to_string(path.with_extension("rs")).unwrap();
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    code.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect()
}

/// The first segment of each path that begins with `crate::`.
fn imports(source: &str) -> Vec<String> {
    let mut found = Vec::new();
    for rest in source.split("crate::").skip(1) {
        let mut depth = 0;
        let mut name = String::new();
        let mut is_first = true;
        for c in rest.chars() {
            if c.is_alphanumeric() || c == '_' {
                name.extend(is_first.then_some(c));
                continue;
            } else if !name.is_empty() {
                found.push(std::mem::take(&mut name));
                is_first = false;
            }
            depth += i32::from(c == '{') - i32::from(c == '}');
            is_first |= depth == 1 && c == ',';
            if depth == 0 {
                break;
            }
        }
    }
    found
}

#[test]
fn each_module_uses_only_those_before_it_and_the_core_is_pure() {
    let modules: Vec<_> = ORDER.split_whitespace().collect();
    for (at, module) in modules.iter().enumerate() {
        let source = source(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module));
        for import in imports(&source) {
            assert!(modules[..=at].contains(&&*import), "{module} uses {import}");
        }
        if !modules[..=at].contains(&FIRST_IMPURE) {
            assert_eq!(IMPURE_WORDS.iter().find(|it| source.contains(**it)), None, "in {module}");
        }
    }
}

/// A module's path within the crate, such as `["store", "shard"]`.
type ModulePath = Vec<String>;

/// Each file's code by its module path, but for the tests.
fn read_files(path: &Path, module: ModulePath, files: &mut BTreeMap<ModulePath, String>) {
    for entry in fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()) {
        let name = entry.file_stem().unwrap().to_str().unwrap().to_owned();
        match &*name {
            "tests" | "testing" | "main" => {}
            "mod" | "lib" => _ = files.insert(module.clone(), source(&entry)),
            _ if entry.is_dir() => read_files(&entry, [&module[..], &[name]].concat(), files),
            _ => _ = files.insert([&module[..], &[name]].concat(), source(&entry)),
        }
    }
}

/// The full path of each name that a file's `use` statements take from this crate.
fn used_paths(module: &[String], source: &str) -> Vec<ModulePath> {
    let mut paths = Vec::new();
    let source = source.replace("\npub use ", "\nuse ");
    for tree in source.split("\nuse ").skip(1).filter_map(|it| it.split(';').next()) {
        let mut prefixes = vec![module.to_vec()];
        for piece in tree.split_inclusive(['{', ',', '}']) {
            let mut path = prefixes.last().unwrap().clone();
            let segments = piece.trim_end_matches(['{', ',', '}']).split("::").map(str::trim);
            for segment in segments.filter(|it| !it.is_empty() && *it != "self") {
                match segment {
                    "crate" => path.clear(),
                    "super" => _ = path.pop(),
                    _ => path.push(segment.to_owned()),
                }
            }
            if piece.ends_with('{') {
                prefixes.push(path);
                continue;
            } else if path != *prefixes.last().unwrap() {
                paths.push(path);
            }
            prefixes.pop_if(|_| piece.ends_with('}'));
        }
    }
    paths
}

/// The file that defines a name, through any re-exports.
fn home_of(path: &[String], files: &BTreeMap<ModulePath, String>) -> ModulePath {
    let depth = (0..=path.len()).rfind(|depth| files.contains_key(&path[..*depth])).unwrap();
    let module = &path[..depth];
    let mut imports = used_paths(module, &files[module]).into_iter();
    match imports.find(|it| it.last() == path.get(depth) && it != path) {
        Some(import) if !import.starts_with(module) || files.contains_key(&import[..=depth]) => {
            home_of(&import, files)
        }
        _ => module.to_vec(),
    }
}

#[test]
fn no_two_files_import_each_other() {
    let mut files = BTreeMap::new();
    read_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), Vec::new(), &mut files);
    let mut uses = BTreeSet::new();
    for (module, source) in &files {
        // A name that stands only among the `use` statements is re-exported, and not used.
        let source = source.replace("\npub use ", "\nuse ");
        let (_, body) = source.rsplit("\nuse ").next().unwrap().split_once(';').unwrap_or_default();
        let words: BTreeSet<_> = body.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        let is_used = |path: &ModulePath| words.contains(path.last().unwrap().as_str());
        for path in used_paths(module, &source).into_iter().filter(is_used) {
            uses.insert((module.clone(), home_of(&path, &files)));
        }
    }
    assert!(uses.len() > files.len());
    let mutual = uses.iter().filter(|(a, b)| a < b && uses.contains(&(b.clone(), a.clone())));
    assert_eq!(mutual.map(|(a, b)| [a.join("/"), b.join("/")]).collect_vec(), [[""; 2]; 0]);
}
