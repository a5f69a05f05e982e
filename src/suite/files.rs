//! Lists the files in a folder, and reads JSON and YAML files.

use std::{
    cmp::Ordering,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;
use walkdir::WalkDir;

use crate::document::{Diagnostic, Diagnostics, Document, Format, Violation};

pub const CARDS: &str = "cards";
pub const CONFIGS: &str = "configs";
pub const TESTS: &str = "tests";

pub const MAX_FILE_BYTES: usize = 16 << 20;

pub fn format(path: &Path) -> Option<Format> {
    match &*path.extension()?.to_str()?.to_ascii_lowercase() {
        "json" => Some(Format::Json),
        "yaml" | "yml" => Some(Format::Yaml),
        _ => None,
    }
}

/// Returns the file's name without its extension.
pub fn stem(path: &Path) -> String {
    path.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

pub fn name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// Lists a folder down to `depth`, in natural order and without hidden entries. A folder that does
/// not exist counts as empty.
pub fn list(folder: &Path, depth: usize) -> Result<Vec<PathBuf>, Diagnostic> {
    let exists = folder
        .try_exists()
        .map_err(|error| Diagnostic::of(folder, error))?;
    if !exists {
        return Ok(Vec::new());
    }
    let entries = WalkDir::new(folder)
        .min_depth(1)
        .max_depth(depth)
        .follow_links(true)
        .sort_by(|a, b| natural(a.file_name().as_ref(), b.file_name().as_ref()))
        .into_iter()
        .filter_entry(|entry| !is_hidden(entry.path()));
    let mut paths = Vec::new();
    for entry in entries {
        match entry {
            Ok(entry) => paths.push(entry.into_path()),
            // An editor's lock file is a hidden, dangling link, which must not count as an error.
            Err(error) if error.depth() > 0 && error.path().is_some_and(is_hidden) => {}
            Err(error) => return Err(Diagnostic::of(folder, error)),
        }
    }
    Ok(paths)
}

fn is_hidden(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// Orders file names so that `t2` comes before `t10`.
pub fn natural(a: &Path, b: &Path) -> Ordering {
    natord::compare_ignore_case(&stem(a), &stem(b)).then_with(|| a.cmp(b))
}

/// Lists every file under a folder, at any depth.
pub fn under(folder: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    let mut paths = list(folder, usize::MAX)?;
    paths.retain(|path| path.is_file());
    Ok(paths)
}

/// Returns the folders above a path, nearest first. Those within the working folder are relative to
/// it.
pub fn parents(path: &Path) -> Vec<PathBuf> {
    let path = fs::canonicalize(path).unwrap_or_default();
    let here = fs::canonicalize(".").unwrap_or_default();
    path.ancestors()
        .skip(1)
        .map(|parent| parent.strip_prefix(&here).unwrap_or(parent).to_owned())
        .collect()
}

/// Reads a file's value, and checks it with `rules`.
pub fn read<T: DeserializeOwned>(
    path: &Path,
    rules: impl FnOnce(&T) -> Vec<Violation>,
) -> Result<T, Diagnostics> {
    inspect(path, |document| {
        let value = document.read()?;
        document.locate(rules(&value)).or(value)
    })
}

/// Parses a file and passes the document to `look`. Every diagnostic is labelled with the file's
/// path.
pub fn inspect<T>(
    path: &Path,
    look: impl FnOnce(&mut Document<'_>) -> Result<T, Diagnostics>,
) -> Result<T, Diagnostics> {
    let format = format(path)
        .ok_or_else(|| Diagnostic::of(path, "the name must end in .json, .yaml or .yml"))?;
    let text = text(path).map_err(|error| Diagnostic::of(path, error))?;
    Document::parse(&text, format)
        .map_err(Diagnostics::from)
        .and_then(|mut document| look(&mut document))
        .map_err(|diagnostics| diagnostics.in_file(path))
}

pub fn text(path: &Path) -> io::Result<String> {
    let file = File::open(path)?;
    if file.metadata()?.len() > MAX_FILE_BYTES as u64 {
        return Err(io::Error::other(format!(
            "the file is larger than the limit of {} MiB",
            MAX_FILE_BYTES >> 20
        )));
    }
    io::read_to_string(file.take(MAX_FILE_BYTES as u64))
}

/// Whether the name is that of a JSON or YAML file.
pub fn is_document(path: &Path) -> bool {
    format(path).is_some()
}

pub fn is_script(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("xml"))
}
