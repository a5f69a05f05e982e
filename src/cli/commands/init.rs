//! `swittest init`, and the starter files that are built into the binary.

use std::{
    fs,
    fs::File,
    io,
    io::Write,
    path::{Path, PathBuf},
};

use clap::{Args, ValueEnum};
use include_dir::{Dir, DirEntry, include_dir};

use crate::{
    cli::{
        download::unwritable,
        exit::{CommandError, CommandResult, Exit},
        render::output::print,
    },
    daemon::SETTINGS_FILE,
    document::{Document, Format},
    emv::Interface,
    model::Config,
};

pub const EXAMPLE: &str = "example";
const SETTINGS: &[u8] = include_bytes!("../../../config/swittest.toml");
static SUITES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/examples/suites");
static CARD_SUITES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/examples/card-suites");

#[derive(Args)]
pub struct InitCommand {
    /// The folder to write to; no file in it is overwritten
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Write this suite of card tests instead of the examples; the folder may already have settings
    /// and other suites
    #[arg(long, value_enum, ignore_case = true)]
    suite: Option<CardSuite>,
}

/// The suites whose cards `swittest probe` plays.
#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum CardSuite {
    /// Four tests that teach the format
    #[default]
    CardExample,
    /// A contact terminal, by the public rules of the EMV books
    EmvContact,
    /// A contactless terminal: Entry Point, Kernel 2 and Kernel 3
    EmvContactless,
}

impl CardSuite {
    pub fn name(self) -> String {
        self.to_possible_value()
            .expect("no suite is hidden")
            .get_name()
            .to_owned()
    }
}

impl InitCommand {
    pub fn execute(self) -> CommandResult {
        write_starter(&self.dir, self.suite)?;
        let dir = self.dir.display();
        match self.suite.map(CardSuite::name) {
            None => print(format_args!(
                "Wrote {SETTINGS_FILE} and suites/ to {dir}. In that folder, each in a terminal \
                 of its own:\n\n  \
                 swittest serve\n  swittest sim --probe\n  swittest run {EXAMPLE}"
            )),
            Some(name) => print(format_args!(
                "Wrote suites/{name} to {dir}. In that folder, each in a terminal of its own, \
                 with your POI's ID:\n\n  \
                 swittest serve\n  swittest probe --poi-id ID --listen 127.0.0.1:7200\n  \
                 swittest run {name}"
            )),
        }
        Ok(Exit::Done)
    }
}

/// Returns the example suite's configuration, which has applications for Mastercard and Visa.
pub fn example_config() -> Config {
    config_in(SUITES.get_file("configs/shop.yaml"))
}

/// Returns the configuration of the shipped suite for this interface.
pub fn suite_config(interface: Interface) -> Config {
    config_in(CARD_SUITES.get_file(format!("emv-{interface}/configs/emv-{interface}.yaml")))
}

fn config_in(file: Option<&include_dir::File<'_>>) -> Config {
    let text = file.and_then(|file| file.contents_utf8());
    let scope = text.and_then(|text| Document::parse(text, Format::Yaml).ok()?.read().ok());
    let mut config = Config::default();
    config.set(scope.expect("the example has this scope"));
    config
}

/// Writes every file or, if one of them is already there, none.
pub fn write_starter(folder: &Path, suite: Option<CardSuite>) -> Result<(), CommandError> {
    let settings = folder.join(SETTINGS_FILE);
    let mut files = Vec::new();
    if suite.is_none() || !settings.exists() {
        files.push((settings, SETTINGS));
    }
    let source = suite.map_or(&SUITES, |suite| {
        CARD_SUITES
            .get_dir(suite.name())
            .expect("each suite has its folder")
    });
    collect(source, &folder.join("suites"), &mut files);
    if let Some((taken, _)) = files.iter().find(|(path, _)| path.exists()) {
        return Err(Exit::Usage.because(format!(
            "{} already exists; nothing was written",
            taken.display()
        )));
    }
    for (path, contents) in &files {
        create(path, contents).map_err(|cause| unwritable(path, &cause))?;
    }
    Ok(())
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
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    File::create_new(path)?.write_all(contents)
}
