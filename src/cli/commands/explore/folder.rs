//! The suite folder that an exploration writes its findings into.

use std::{
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use crate::{
    cli::{
        exit::{CommandError, Exit},
        render::{definition::definition_as_yaml, exploration::finding_in_full},
    },
    explore::Finding,
    model::{Config, Test},
    suite::{self, CONFIGS, TESTS},
    text::join,
};

const MAX_STEM: usize = 80;

pub struct FindingsFolder {
    path: PathBuf,
    seed: u32,
    /// The scopes that the tests name. They are written beside them.
    pub config: Config,
}

impl FindingsFolder {
    /// Fails now if the folder cannot be made, and not when the first finding would be lost.
    pub fn open(path: PathBuf, seed: u32) -> Result<Self, CommandError> {
        let tests = path.join(TESTS);
        let made = fs::create_dir_all(&tests).and_then(|()| tempfile::tempfile_in(&tests));
        made.map_err(|cause| cannot_write(&tests, cause))?;
        Ok(Self {
            path,
            seed,
            config: Config::default(),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns the test's file.
    pub fn write(&self, finding: &Finding) -> Result<PathBuf, CommandError> {
        let mut test = Test::clone(&finding.test);
        for scope in self.config.scopes() {
            let text = definition_as_yaml(&[], &scope);
            let is_same = |file: &Path| suite::read_scope(file).is_ok_and(|old| old == scope);
            let file = self.keep(CONFIGS, scope.name(), &text, is_same)?;
            let stem = file.file_stem().unwrap_or_default().display().to_string();
            test.poi_config
                .get_or_insert_default()
                .set(scope.kind(), stem);
        }
        let mut heading = vec![format!("Found by `swittest explore --seed {}`.", self.seed)];
        heading.extend(finding_in_full(finding));
        let text = definition_as_yaml(&heading, &test);
        let body = definition_as_yaml(&[], &test);
        let is_same = |file: &Path| fs::read_to_string(file).is_ok_and(|old| old.contains(&body));
        self.keep(TESTS, finding.name(), &text, is_same)
    }

    /// Writes a new file, unless one of this name has the same already. The name gets a number if its
    /// file has something else.
    fn keep(
        &self,
        folder: &str,
        name: &str,
        text: &str,
        is_same: impl Fn(&Path) -> bool,
    ) -> Result<PathBuf, CommandError> {
        let folder = self.path.join(folder);
        let stem = stem_for(name);
        let mut file = folder.join(format!("{stem}.yaml"));
        for number in 2.. {
            match write_new(&folder, &file, text) {
                Err(cause) if cause.kind() != ErrorKind::AlreadyExists => {
                    return Err(cannot_write(&file, cause));
                }
                Err(_) if !is_same(&file) => file = folder.join(format!("{stem}-{number}.yaml")),
                _ => break,
            }
        }
        Ok(file)
    }
}

fn write_new(folder: &Path, file: &Path, text: &str) -> io::Result<()> {
    use io::Write;
    fs::create_dir_all(folder).map_err(io::Error::other)?;
    writeln!(fs::File::create_new(file)?, "{text}")
}

fn stem_for(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric());
    let mut stem = join(words.filter(|word| !word.is_empty()), "-").to_lowercase();
    stem.truncate(MAX_STEM);
    match stem.trim_end_matches('-') {
        "" => "unnamed".to_owned(),
        stem => stem.to_owned(),
    }
}

fn cannot_write(path: &Path, cause: io::Error) -> CommandError {
    Exit::Usage.because(format!("cannot write {}: {cause}", path.display()))
}
