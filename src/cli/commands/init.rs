//! `swittest init`, and the starter files that are built into the binary.

use std::{
    fs,
    fs::File,
    io,
    io::Write,
    path::{Path, PathBuf},
};

use clap::Args;
use include_dir::{Dir, DirEntry, include_dir};

use crate::{
    cli::{
        exit::{CommandError, CommandResult, Exit},
        render::output::print,
    },
    daemon::SETTINGS_FILE,
    document::{Document, Format},
    model::Config,
};

pub const EXAMPLE: &str = "example";
const SETTINGS: &[u8] = include_bytes!("../../../config/swittest.toml");
static SUITES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/examples/suites");

#[derive(Args)]
pub struct InitCommand {
    /// The folder to write to; no file in it is overwritten
    dir: PathBuf,
}

impl InitCommand {
    pub fn execute(self) -> CommandResult {
        write_starter(&self.dir)?;
        print(format_args!(
            "Wrote {SETTINGS_FILE} and suites/ to {}. In that folder, each in a terminal of its own:\n\n  \
             swittest serve\n  swittest sim --probe\n  swittest run {EXAMPLE}",
            self.dir.display()
        ));
        Ok(Exit::Done)
    }
}

/// Returns the example suite's configuration, which has applications for Mastercard and Visa.
pub fn example_config() -> Config {
    let text = SUITES.get_file("configs/shop.yaml").and_then(|file| file.contents_utf8());
    let scope = text.and_then(|text| Document::parse(text, Format::Yaml).ok()?.read().ok());
    let mut config = Config::default();
    config.set(scope.expect("the example has this scope"));
    config
}

/// Writes every file or, if one of them is already there, none.
pub fn write_starter(folder: &Path) -> Result<(), CommandError> {
    let mut files = vec![(folder.join(SETTINGS_FILE), SETTINGS)];
    collect(&SUITES, &folder.join("suites"), &mut files);
    if let Some((taken, _)) = files.iter().find(|(path, _)| path.exists()) {
        return Err(Exit::Usage.because(format!("{} already exists; nothing was written", taken.display())));
    }
    files.iter().try_for_each(|(path, contents)| {
        create(path, contents)
            .map_err(|cause| Exit::Usage.because(format!("cannot write {}: {cause}", path.display())))
    })
}

fn collect(dir: &'static Dir<'_>, root: &Path, files: &mut Vec<(PathBuf, &[u8])>) {
    for entry in dir.entries() {
        match entry {
            DirEntry::Dir(inner) => collect(inner, root, files),
            DirEntry::File(file) => files.push((root.join(file.path()), file.contents())),
        }
    }
}

fn create(path: &Path, contents: &[u8]) -> io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    File::create_new(path)?.write_all(contents)
}
