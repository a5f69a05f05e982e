//! The report files of the commands that follow a run. They come from the daemon when the run has
//! ended. They are also made from the run's events, with fewer details, since a daemon that has
//! stopped cannot be asked.

use std::{
    collections::BTreeMap,
    fs,
    fs::File,
    io,
    io::Write,
    path::{Path, PathBuf},
};

use futures_util::TryStreamExt;

use crate::{
    cli::{client::Client, download::unwritable, exit::CommandError},
    model::{Counts, Run, RunState, TestResult},
    report::{ReportFormat, ReportWriter, ReportedTest},
};

pub struct ReportFiles {
    files: Vec<ReportFile>,
    /// Tests that ended out of order. They wait here, since a report lists tests by index.
    out_of_order: BTreeMap<u32, ReportedTest>,
    next: u32,
    counts: Counts,
    waived: u32,
}

struct ReportFile {
    path: PathBuf,
    format: ReportFormat,
    writer: ReportWriter,
    tests: String,
}

impl ReportFiles {
    /// Checks before the run that each path can be written, so that a wrong path does not waste a
    /// long run. It leaves no file there, so that an old or empty report cannot be mistaken for
    /// this run's.
    pub fn prepare(
        wanted: impl IntoIterator<Item = (ReportFormat, PathBuf)>,
    ) -> Result<Self, CommandError> {
        let prepare = |(format, path): (ReportFormat, PathBuf)| {
            clear(&path).map_err(|cause| unwritable(&path, &cause))?;
            Ok(ReportFile {
                path,
                format,
                writer: format.writer(),
                tests: String::new(),
            })
        };
        let files = wanted
            .into_iter()
            .map(prepare)
            .collect::<Result<_, CommandError>>()?;
        Ok(Self {
            files,
            out_of_order: BTreeMap::new(),
            next: 0,
            counts: Counts::default(),
            waived: 0,
        })
    }

    pub fn add(&mut self, run: &Run, test: &TestResult) {
        if self.files.is_empty() {
            return;
        }
        test.verdict
            .into_iter()
            .for_each(|verdict| self.counts.add(verdict));
        self.waived += u32::from(test.waiver.is_some());
        self.out_of_order.insert(test.index, test.clone().into());
        while let Some(test) = self.out_of_order.remove(&self.next) {
            self.files.iter_mut().for_each(|file| file.add(run, &test));
            self.next += 1;
        }
    }

    pub async fn download(mut self, client: &Client, run: &Run) -> Result<(), CommandError> {
        for file in std::mem::take(&mut self.files) {
            let pieces = async {
                client
                    .report(run.id, file.format)
                    .await?
                    .try_collect::<Vec<_>>()
                    .await
            };
            match pieces.await {
                Ok(pieces) => write_pieces(&file.path, &pieces)?,
                Err(_) => self.files.push(file),
            }
        }
        self.write(run)
    }

    fn write(self, run: &Run) -> Result<(), CommandError> {
        for mut file in self.files {
            self.out_of_order
                .values()
                .for_each(|test| file.add(run, test));
            write_pieces(
                &file.path,
                &[
                    file.writer.head(run, &[]),
                    file.tests,
                    file.writer.tail(run),
                ],
            )?;
        }
        Ok(())
    }

    /// Writes the reports of a run that was not followed to its end, with the tests that are known
    /// to have ended.
    pub fn write_interrupted(self, run: Run, why: &CommandError) -> Result<(), CommandError> {
        let (counts, waived, known) = (self.counts, self.waived, self.counts.total());
        let objection = format!(
            "this report has only {known} of the run's {} tests: {why}",
            run.tests
        );
        let verdict = Some(counts.verdict_other_than_pass());
        self.write(&Run {
            state: RunState::Interrupted,
            verdict,
            counts,
            waived,
            tests: known,
            objections: vec![objection],
            ..run
        })
    }
}

impl ReportFile {
    fn add(&mut self, run: &Run, test: &ReportedTest) {
        self.tests += &self.writer.test(run, test);
    }
}

fn write_pieces(path: &Path, pieces: &[impl AsRef<[u8]>]) -> Result<(), CommandError> {
    File::create(path)
        .and_then(|mut open| {
            pieces
                .iter()
                .try_for_each(|piece| open.write_all(piece.as_ref()))
        })
        .map_err(|cause| unwritable(path, &cause))
}

fn clear(path: &Path) -> io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    File::create(path)?;
    // Only a regular file is removed, and not a link or a device such as /dev/stdout.
    if path.symlink_metadata()?.is_file() {
        fs::remove_file(path)
    } else {
        Ok(())
    }
}
