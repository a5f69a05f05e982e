//! The arguments that say which tests to run or to judge.

use std::path::{Path, PathBuf};

use clap::Args;

use super::{
    client::{ClientError, DaemonArgs, inline},
    exit::{CommandError, Exit},
    flags::{LabelArgs, ParameterArgs, WaiverArgs, daemon_folder},
    render::output::warn,
};
use crate::{
    document::Diagnostics,
    model::{ProblemCode, RunRequest, SuiteInfo},
    suite,
    suite::{ScopeFallback, Selection, Suite},
    text::{join, printable},
};

#[derive(Args)]
pub struct TestsArgs {
    /// A local suite folder, test file or script; or the name of one of the daemon's suites
    #[arg(value_name = "PATH|SUITE")]
    tests: PathBuf,
    /// Which tests: names, IDs, names with *, or indexes, as in "CVM-*, 0-5" [default: all]
    selection: Option<String>,
    /// Only the tests with this tag; with several, those that have all
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',')]
    tags: Vec<String>,
    /// Leave out the tests with this tag
    #[arg(long = "skip-tag", value_name = "TAG", value_delimiter = ',')]
    skip_tags: Vec<String>,
    /// Also check each payment that has a software card against the EMV books
    #[arg(long)]
    emv: bool,
    #[command(flatten)]
    set: ParameterArgs,
    #[command(flatten)]
    label: LabelArgs,
    #[command(flatten)]
    waivers: WaiverArgs,
}

impl TestsArgs {
    /// Builds the request. Also returns the errors about scopes that were not found locally, which
    /// the daemon may still know.
    pub fn request(self) -> Result<(RunRequest, MissingScopes), CommandError> {
        let mut request = RunRequest {
            select: self.selection,
            tags: self.tags,
            skip_tags: self.skip_tags,
            emv: self.emv,
            parameters: self.set.parameters(),
            labels: self.label.labels(),
            waivers: self.waivers.read()?.unwrap_or_default(),
            ..RunRequest::default()
        };
        if !is_path(&self.tests) {
            request.suite = Some(self.tests.display().to_string());
            return Ok((request, MissingScopes(None)));
        }
        let read = |fallback| Suite::at(&self.tests, &request.parameters, &fallback);
        let (suite, missing) = match read(ScopeFallback::Nowhere) {
            Ok(suite) => (suite, None),
            Err(diagnostics) => (read(ScopeFallback::Daemon)?, Some(diagnostics)),
        };
        for warning in &suite.warnings {
            warn(warning);
        }
        // The daemon applies the selection. It is tried here so that a wrong one exits as a usage
        // error.
        Selection::of(&request)
            .indexes(&suite.tests)
            .map_err(|error| Exit::Usage.because(error))?;
        request.suite_heading = suite.file.heading();
        request.capabilities = suite.file.capabilities;
        request.name = Some(suite.name);
        inline::set_tests(&mut request, suite.tests);
        Ok((request, MissingScopes(missing)))
    }

    /// Returns the suite with only the selected tests. Local files need no daemon.
    pub async fn describe(self, daemon: &DaemonArgs) -> Result<SuiteInfo, CommandError> {
        self.waivers.read()?;
        let mut suite: SuiteInfo = if is_path(&self.tests) {
            Suite::at(&self.tests, &self.set.parameters(), &daemon_folder())?.describe()
        } else {
            daemon
                .client()?
                .get(&["suites", &self.tests.display().to_string()], &[])
                .await?
        };
        if let Some(error) = suite.error {
            return Err(Exit::Usage.because(join(error.lines().map(printable), "\n")));
        }
        let selection = Selection {
            tests: self.selection,
            tags: self.tags,
            skip_tags: self.skip_tags,
        };
        let indexes = selection
            .indexes(&suite.tests)
            .map_err(|error| Exit::Usage.because(error))?;
        suite.tests = indexes
            .into_iter()
            .map(|index| suite.tests[index].clone())
            .collect();
        Ok(suite)
    }
}

/// The errors about scopes that a local file names and that were not found near it.
pub struct MissingScopes(Option<Diagnostics>);

impl MissingScopes {
    /// Adds these errors to the daemon's, if it refused the request as invalid, since they show the
    /// likely line.
    pub fn explain(self, error: ClientError) -> CommandError {
        match (self.0, error) {
            (Some(diagnostics), ClientError::Refused(problem))
                if problem.code == ProblemCode::InvalidRequest =>
            {
                Exit::Usage.because(format!(
                    "{}\nand at the daemon: {}",
                    CommandError::from(diagnostics),
                    printable(&problem.detail)
                ))
            }
            (_, error) => error.into(),
        }
    }
}

/// Whether the argument looks like a path, so that a mistyped path is not sent to the daemon as a
/// suite's name.
fn is_path(tests: &Path) -> bool {
    tests.exists()
        || tests.components().count() > 1
        || suite::is_document(tests)
        || suite::is_script(tests)
}
