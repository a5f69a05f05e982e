//! Everything that is made from all the results of a run. The results are read a page at a time,
//! and each page is worked on outside the async workers. So a large run neither fills the memory
//! nor delays others, and the work stops when its client leaves.

use std::{future::ready, pin::pin};

use futures_util::{Stream, StreamExt, TryStreamExt, stream, stream::BoxStream};
use tokio::task::spawn_blocking;

use super::Api;
use crate::{
    model::{
        Counterparts, MAX_PAGE, PlannedTest, Problem, ProblemCode, Recording, Run, RunDiff,
        Secrets, TestResult, Verdict, Waiver, WaiverDraft, WaiverUse,
    },
    report,
    report::{
        Archive, BundleWriter, Fingerprint, Recorder, ReportFormat, ReportedTest, WaiverDrafter,
    },
    store::{MessageCursor, Store, StoreError},
};

type Pieces = BoxStream<'static, Result<String, Problem>>;

impl Api {
    /// What became of each of the run's waivers.
    pub async fn waiver_uses(&self, run: &Run) -> Result<Vec<WaiverUse>, Problem> {
        let mut uses: Vec<_> = self
            .store
            .waivers(run.id)
            .await?
            .0
            .into_iter()
            .map(WaiverUse::new)
            .collect();
        for first in (0..if uses.is_empty() { 0 } else { run.tests }).step_by(MAX_PAGE) {
            let tests = self
                .store
                .summaries(run.id, &[], first, MAX_PAGE)
                .await?
                .items;
            uses = update(uses, move |uses| {
                uses.iter_mut().for_each(|one| one.count(&tests))
            })
            .await?;
        }
        Ok(uses)
    }

    pub fn report_pieces(&self, run: &Run, waivers: &[WaiverUse], format: ReportFormat) -> Pieces {
        let (writer, store, same_run) = (format.writer(), self.store.clone(), run.clone());
        let pages = self
            .store
            .all_tests(run)
            .and_then(move |results| reported(store.clone(), same_run.clone(), results, format));
        pieces(
            writer.head(run, waivers),
            (writer, run.clone()),
            pages.err_into(),
            |(writer, run), tests| Ok(tests.iter().map(|test| writer.test(run, test)).collect()),
            |(writer, run)| Ok(writer.tail(&run)),
        )
    }

    /// A page of a run's tests, as JSON.
    pub fn test_pieces(&self, run: &Run, first: u32, limit: u32) -> Pieces {
        let end = run.tests.min(first.saturating_add(limit));
        let next = (end < run.tests).then(|| (end - 1).to_string());
        pieces(
            r#"{"items":["#.to_owned(),
            (first, next),
            self.store.tests_in_pieces(run, first..end).err_into(),
            |(first, _), tests| {
                tests
                    .iter()
                    .map(|test| {
                        Ok(if test.index == *first { "" } else { "," }.to_owned()
                            + &serde_json::to_string(test)?)
                    })
                    .collect()
            },
            |(_, next)| Ok(format!(r#"],"next":{}}}"#, serde_json::to_string(&next)?)),
        )
    }

    /// The bytes of a ZIP archive with the run's reports and tests.
    pub fn archive(
        &self,
        run: &Run,
        waivers: &[WaiverUse],
        secrets: Secrets,
    ) -> BoxStream<'static, Result<Vec<u8>, Problem>> {
        let report = |format| self.report_pieces(run, waivers, format);
        let as_served = move |mut tests: Vec<PlannedTest>| {
            if secrets == Secrets::Withheld {
                for test in &mut tests {
                    test.definition.withhold_secrets();
                }
            }
            tests
        };
        let planned = || {
            self.store
                .planned_tests_in_pieces(run.id, 0..run.tests)
                .map_ok(as_served)
                .err_into()
        };
        let bundle = pieces(
            BundleWriter::HEAD.to_owned(),
            BundleWriter::default(),
            planned(),
            |bundle, tests| Ok(bundle.tests(&tests)),
            |bundle| Ok(bundle.tail()),
        );
        let others = pieces(
            String::new(),
            (),
            planned(),
            |(), tests| Ok(report::other_tests(&tests)),
            |()| Ok(String::new()),
        );
        let files = [
            ("report.html", report(ReportFormat::Html)),
            ("junit.xml", report(ReportFormat::Junit)),
            ("trace.csv", report(ReportFormat::Trace)),
            ("run.json", report(ReportFormat::Json)),
            ("tests.json", bundle),
            ("other-tests.jsonl", others),
        ];
        let named: Vec<_> = files
            .into_iter()
            .map(|(name, pieces)| pieces.map_ok(move |text| (name, text)).boxed())
            .collect();
        let archive = Archive::new(run.ended_at.unwrap_or(run.created_at));
        pieces(
            Vec::new(),
            archive,
            stream::iter(named).flatten(),
            |archive, (name, text)| archive.write(name, &text),
            Archive::finish,
        )
    }

    pub async fn recording(&self, run: &Run, secrets: Secrets) -> Result<Recording, Problem> {
        let mut recording = self
            .fold_tests(run, Recorder::default(), Recorder::add)
            .await?
            .0;
        if secrets == Secrets::Withheld {
            for test in &mut recording.bundle.tests {
                test.withhold_secrets();
            }
        }
        Ok(recording)
    }

    /// Waivers for the run's failures, each with the reason, the ticket and the last day of
    /// `template`.
    pub async fn waiver_draft(&self, run: &Run, template: Waiver) -> Result<WaiverDraft, Problem> {
        Ok(self
            .fold_tests(run, WaiverDrafter::new(template), WaiverDrafter::add)
            .await?
            .finish())
    }

    /// Passes each of the run's tests to `add`, with its result.
    async fn fold_tests<S: Send + 'static>(
        &self,
        run: &Run,
        mut state: S,
        add: fn(&mut S, &PlannedTest, &TestResult),
    ) -> Result<S, Problem> {
        let mut pages = pin!(self.store.all_tests(run));
        while let Some(results) = pages.try_next().await? {
            let first = results[0].index;
            let planned = self
                .store
                .planned_tests(run.id, first..first + results.len() as u32)
                .await?;
            let add_page = move |state: &mut S| {
                for (planned, result) in planned.iter().zip(&results) {
                    add(state, planned, result);
                }
            };
            state = update(state, add_page).await?;
        }
        Ok(state)
    }

    /// Compares two runs test by test.
    pub async fn diff(&self, before: Run, after: Run) -> Result<RunDiff, Problem> {
        // Only fingerprints stay in memory. A test of the first run is read again if it has
        // changed.
        let mut earlier = Counterparts::default();
        let mut pages = pin!(self.store.all_tests(&before));
        while let Some(tests) = pages.try_next().await? {
            for (fingerprint, test) in with_fingerprints(tests).await? {
                earlier.add(test.name, test.identity.id, (test.index, fingerprint));
            }
        }
        let earlier_test = async |index| {
            Ok::<_, Problem>(self.store.tests(&before, index..index + 1).await?.pop())
        };
        let (mut changes, mut pages) = (Vec::new(), pin!(self.store.all_tests(&after)));
        while let Some(tests) = pages.try_next().await? {
            for (fingerprint, test) in with_fingerprints(tests).await? {
                let old = match earlier.take(&test.name, test.identity.id.as_deref()) {
                    Some((_, old)) if old.is_unchanged_in(&fingerprint) => continue,
                    Some((index, _)) => earlier_test(index).await?,
                    None => None,
                };
                changes.extend(
                    spawn_blocking(move || report::change(old.as_ref(), Some(&test))).await?,
                );
            }
        }
        let unchanged = after.tests - changes.len() as u32;
        for (index, _) in earlier.rest() {
            changes.extend(report::change(earlier_test(index).await?.as_ref(), None));
        }
        Ok(RunDiff {
            before,
            after,
            changes,
            unchanged,
        })
    }
}

async fn with_fingerprints(
    tests: Vec<TestResult>,
) -> Result<Vec<(Fingerprint, TestResult)>, Problem> {
    Ok(spawn_blocking(move || {
        tests
            .into_iter()
            .map(|test| (Fingerprint::of(&test), test))
            .collect()
    })
    .await?)
}

/// Adds to a page of results what a report of this format needs besides.
async fn reported(
    store: Store,
    run: Run,
    results: Vec<TestResult>,
    format: ReportFormat,
) -> Result<Vec<ReportedTest>, StoreError> {
    let mut tests: Vec<_> = results.into_iter().map(ReportedTest::from).collect();
    if format == ReportFormat::Html {
        let planned = store
            .planned_tests(
                run.id,
                tests[0].result.index..tests[0].result.index + tests.len() as u32,
            )
            .await?;
        for (test, planned) in tests.iter_mut().zip(planned) {
            test.planned = Some(planned);
            if test.result.verdict == Some(Verdict::NonConclusive) {
                test.messages = store
                    .messages(
                        run.id,
                        Some(test.result.index),
                        MessageCursor::default(),
                        MAX_PAGE,
                    )
                    .await?
                    .items;
            }
        }
    }
    Ok(tests)
}

async fn update<S: Send + 'static>(
    mut state: S,
    change: impl FnOnce(&mut S) + Send + 'static,
) -> Result<S, Problem> {
    Ok(spawn_blocking(move || {
        change(&mut state);
        state
    })
    .await?)
}

/// Streams `head`, then what `write` makes of each item, and then what `finish` makes.
fn pieces<W: Send + 'static, T: Send + 'static, P: Send + 'static>(
    head: P,
    writer: W,
    items: impl Stream<Item = Result<T, Problem>> + Send + 'static,
    write: fn(&mut W, T) -> std::io::Result<P>,
    finish: fn(W) -> std::io::Result<P>,
) -> BoxStream<'static, Result<P, Problem>> {
    let rest = stream::try_unfold(
        (Some(writer), items.boxed()),
        move |(writer, mut items)| async move {
            let Some(mut writer) = writer else {
                return Ok(None);
            };
            let item = items.try_next().await?;
            let (piece, writer) = spawn_blocking(move || match item {
                Some(item) => (write(&mut writer, item), Some(writer)),
                None => (finish(writer), None),
            })
            .await?;
            Ok(Some((
                piece.map_err(|cause| ProblemCode::Internal.because(cause))?,
                (writer, items),
            )))
        },
    );
    stream::once(ready(Ok(head))).chain(rest).boxed()
}
