//! Finds the run or the test that a request names.

use super::Api;
use crate::{
    model::{Problem, ProblemCode, Run, RunId, RunName, TestDetail},
    store::RunFilter,
    text::{excerpt, join},
};

impl Api {
    pub async fn run(&self, id: RunId) -> Result<Run, Problem> {
        let run = self.store.runs.get(id).await?;
        run.ok_or_else(|| ProblemCode::NotFound.because(format!("there is no run {id}")))
    }

    pub async fn run_named(&self, name: &RunName) -> Result<Run, Problem> {
        match name {
            RunName::Id(id) => self.run(*id).await,
            RunName::Last => {
                let last = self.newest_runs(None, 1).await?.pop();
                last.ok_or_else(|| ProblemCode::NotFound.because("the daemon has no run yet"))
            }
            RunName::Previous => {
                let previous = self.newest_runs(None, 2).await?.into_iter().nth(1);
                previous.ok_or_else(|| {
                    ProblemCode::NotFound.because("the daemon has fewer than two runs")
                })
            }
            RunName::Label(label) => self.run_with_label(label).await,
            RunName::Digits(digits) => self.run_ending_in(digits).await,
        }
    }

    /// Returns one test of a run, with its cards' PINs and keys withheld.
    pub async fn test(&self, run: &Run, index: u32) -> Result<TestDetail, Problem> {
        let Some(mut test) = self.store.results.detail(run, index).await? else {
            let last = run.tests.saturating_sub(1);
            let message = format!("there is no test {index}; this run has 0 to {last}");
            return Err(ProblemCode::NotFound.because(message));
        };
        test.definition.withhold_secrets();
        Ok(test)
    }

    async fn newest_runs(&self, label: Option<String>, count: usize) -> Result<Vec<Run>, Problem> {
        let filter = RunFilter {
            label,
            ..RunFilter::default()
        };
        Ok(self.store.runs.list(filter, None, count).await?.items)
    }

    async fn run_with_label(&self, label: &str) -> Result<Run, Problem> {
        if let Some(whole) = self.store.runs.latest_whole(label).await? {
            return Ok(whole);
        }
        let shown = excerpt(label, 200);
        let message = match self.newest_runs(Some(label.to_owned()), 1).await?.pop() {
            Some(partial) => format!(
                "no whole run has the label {shown}; name a partial rerun or a rejudging by its \
                 ID, such as {}",
                partial.id.short()
            ),
            None => format!("no run has the label {shown}"),
        };
        Err(ProblemCode::NotFound.because(message))
    }

    async fn run_ending_in(&self, digits: &str) -> Result<Run, Problem> {
        let mut runs = self.store.runs.ending_in(digits).await?;
        if runs.len() > 1 {
            let ids = join(runs.iter().map(|run| run.id), " and ");
            let message = format!("{digits} fits the runs {ids}; give more digits");
            return Err(ProblemCode::Conflict.because(message));
        }
        runs.pop()
            .ok_or_else(|| ProblemCode::NotFound.because(format!("no run's ID ends in {digits}")))
    }
}
