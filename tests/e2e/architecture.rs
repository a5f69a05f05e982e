//! The table of folders in `docs/architecture.md`, held against the source.

use std::{collections::BTreeSet, fs, path::Path};

/// Any folder may use the first few of the table without saying so.
const USED_BY_ALL: usize = 4;

/// The names after `crate::`, also those at the top level of `crate::{…}`.
fn imports(source: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for rest in source.split("crate::").skip(1) {
        let mut depth = 0;
        let mut is_at_name = true;
        for (at, c) in rest.char_indices() {
            if is_at_name && c.is_alphabetic() {
                found.extend(
                    rest[at..]
                        .split(|c: char| !c.is_alphanumeric() && c != '_')
                        .next()
                        .map(str::to_owned),
                );
                is_at_name = false;
            }
            depth += i32::from(c == '{') - i32::from(c == '}');
            is_at_name |= depth == 1 && c == ',';
            if depth == 0 {
                break;
            }
        }
    }
    found
}

#[test]
fn each_folder_imports_only_what_the_architecture_table_allows() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let rows = page
        .lines()
        .skip_while(|line| !line.starts_with("| `src/`"))
        .skip(2)
        .take_while(|line| line.starts_with('|'));
    let table: Vec<_> = rows
        .map(|row| row.split('|').collect::<Vec<_>>())
        .map(|cells| (cells[1].trim().trim_matches('`'), cells[3]))
        .collect();

    let mut wrong = Vec::new();
    for file in walkdir::WalkDir::new(root.join("src"))
        .into_iter()
        .map(|entry| entry.unwrap().into_path())
    {
        let path = file.strip_prefix(root.join("src")).unwrap();
        let folder = Path::new(path.iter().next().unwrap_or_default())
            .file_stem()
            .unwrap_or_default()
            .to_str()
            .unwrap();
        if file.extension().is_none_or(|extension| extension != "rs")
            || ["lib", "main"].contains(&folder)
        {
            continue;
        }
        let row = table
            .iter()
            .position(|(name, _)| *name == folder)
            .unwrap_or_else(|| panic!("the table lacks `{folder}`"));
        let uses = table[row].1;
        for import in imports(&fs::read_to_string(&file).unwrap()) {
            let Some(other) = table.iter().position(|(name, _)| *name == import) else {
                continue;
            };
            let is_listed = other < USED_BY_ALL
                || uses.contains("All above")
                || uses.contains(&format!("`{import}`"));
            if other > row || other < row && !is_listed {
                wrong.push(format!("{} imports {import}", path.display()));
            }
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn every_file_that_the_architecture_page_names_exists() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let named: Vec<_> = page
        .split('`')
        .skip(1)
        .step_by(2)
        .filter(|name| name.contains('/') && name.ends_with(".rs"))
        .collect();
    let missing: Vec<_> = named
        .iter()
        .filter(|name| !root.join("src").join(name).exists() && !root.join(name).exists())
        .collect();
    assert!(!named.is_empty() && missing.is_empty(), "{missing:?}");
}

#[test]
fn imports_are_found_in_any_form() {
    let found =
        imports("use crate::{a::{self, B}, c::d::{E, F},\n g};\nfn f(x: crate::h::I, y: u8) {}");
    assert_eq!(Vec::from_iter(found), ["a", "c", "g", "h"]);
}

#[test]
fn no_two_types_have_one_name() {
    let mut names = BTreeSet::new();
    for entry in walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")) {
        let file = entry.unwrap().into_path();
        if file.extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        for line in fs::read_to_string(&file).unwrap().lines() {
            let line = line
                .trim_start()
                .trim_start_matches("pub(super) ")
                .trim_start_matches("pub ");
            let Some(("struct" | "enum" | "trait", rest)) = line.split_once(' ') else {
                continue;
            };
            let name = rest.split(|c: char| !c.is_alphanumeric()).next().unwrap();
            assert!(
                names.insert(name.to_owned()),
                "{name} in {}",
                file.display()
            );
        }
    }
}
