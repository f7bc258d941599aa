//! Imports point one way, and the pure core touches nothing outside itself.

use std::{fs, path::Path};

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
