//! The `Suite` and `Benches` tables, whose rows come from the daemon.

use std::{collections::BTreeMap, str::FromStr};

use crate::{
    engine::TestOutcome,
    model::{BenchInfo, BenchState, PlannedTest, PoiId, ReasonCode, Verdict, boolean},
    runs::Session,
    text::{Unknown, named_enum, same_name},
};

named_enum! {
    pub enum QueryColumn as "column" {
        Test = "test",
        Id = "id",
        Verdict = "verdict",
        Reason = "reason",
        Message = "message",
        PoiId = "poi id",
        State = "state",
        Probe = "probe",
    }
}

impl QueryColumn {
    /// Returns a value in the daemon's own spelling, so that two values can be compared as text. A
    /// value that is not valid for this column only has its spaces collapsed.
    pub fn normalize(self, written: &str) -> String {
        let normalized = match self {
            Self::Verdict => respelt::<Verdict>(written),
            Self::Reason => respelt::<ReasonCode>(written),
            Self::State => respelt::<BenchState>(written),
            Self::PoiId => respelt::<PoiId>(written),
            Self::Probe => boolean(written).ok().map(|value| value.to_string()),
            Self::Test | Self::Id | Self::Message => None,
        };
        normalized.unwrap_or_else(|| written.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}

fn respelt<T: FromStr + ToString>(written: &str) -> Option<String> {
    written.parse::<T>().ok().map(|value| value.to_string())
}

pub enum WikiQuery {
    Suite(PoiId, Vec<PlannedTest>),
    Benches,
}

/// One row of a query's answer.
pub struct QueryRow {
    values: BTreeMap<QueryColumn, String>,
    /// Why a test is NON CONCLUSIVE or NOT RUN.
    pub unchecked_reason: Option<String>,
}

impl QueryRow {
    pub fn get(&self, column: QueryColumn) -> &str {
        self.values.get(&column).map_or("", String::as_str)
    }

    /// If this row is a failed test, returns the exception to raise when the page states no verdict
    /// for it.
    pub fn unstated_failure(&self) -> Option<String> {
        if self.get(QueryColumn::Verdict) != Verdict::Fail.name() {
            return None;
        }
        let test = self.get(QueryColumn::Test);
        let message = self.get(QueryColumn::Message);
        Some(format!(
            "give each test a row with its verdict; `{test}` is FAIL: {message}"
        ))
    }

    fn test(test: &PlannedTest, test_outcome: &TestOutcome) -> Self {
        let reason = test_outcome.reason.as_ref();
        let code = reason.map(|reason| reason.code.to_string());
        let message = reason.map(|reason| reason.message.clone());
        let values = [
            (QueryColumn::Test, test.name.clone()),
            (
                QueryColumn::Id,
                test.definition.identity().id.unwrap_or_default(),
            ),
            (QueryColumn::Verdict, test_outcome.verdict.to_string()),
            (QueryColumn::Reason, code.unwrap_or_default()),
            (QueryColumn::Message, message.unwrap_or_default()),
        ];
        let is_answer = matches!(test_outcome.verdict, Verdict::Pass | Verdict::Fail);
        Self {
            values: values.into(),
            unchecked_reason: (!is_answer).then(|| test_outcome.summary()),
        }
    }

    fn bench(bench: &BenchInfo) -> Self {
        let values = [
            (QueryColumn::PoiId, bench.poi_id.to_string()),
            (QueryColumn::State, bench.state.to_string()),
            (QueryColumn::Probe, bench.probe.is_some().to_string()),
        ];
        Self {
            values: values.into(),
            unchecked_reason: None,
        }
    }
}

impl WikiQuery {
    pub fn all_columns(&self) -> &'static [QueryColumn] {
        match self {
            Self::Suite(..) => &[
                QueryColumn::Test,
                QueryColumn::Verdict,
                QueryColumn::Reason,
                QueryColumn::Message,
                QueryColumn::Id,
            ],
            Self::Benches => &[QueryColumn::PoiId, QueryColumn::State, QueryColumn::Probe],
        }
    }

    /// Returns the column for each header, or `None` for a comment header. An error includes the
    /// index of the header that caused it.
    pub fn columns(&self, headers: &[String]) -> Result<Vec<Option<QueryColumn>>, (usize, String)> {
        let known = self.all_columns();
        let mut columns = Vec::new();
        for (index, header) in headers.iter().enumerate() {
            let column = known
                .iter()
                .copied()
                .find(|column| same_name(column.name(), header.trim_end_matches('?')));
            match column {
                None if header.starts_with('#') => {}
                None => {
                    let names = known.iter().map(|column| column.name());
                    return Err((index, Unknown::new("column", header, names).to_string()));
                }
                Some(column) if columns.contains(&Some(column)) => {
                    return Err((index, format!("the column `{column}` is there twice")));
                }
                Some(_) => {}
            }
            columns.push(column);
        }
        if matches!(self, Self::Suite(..)) && !columns.contains(&Some(QueryColumn::Verdict)) {
            let why = "a Suite table needs a `verdict` column, or a test that fails would not show";
            return Err((0, why.to_owned()));
        }
        Ok(columns)
    }

    pub async fn run(&self, session: &mut Session) -> Result<Vec<QueryRow>, String> {
        match self {
            Self::Benches => Ok(session.benches().iter().map(QueryRow::bench).collect()),
            Self::Suite(poi, tests) => {
                let results = session
                    .run(poi, tests)
                    .await
                    .map_err(|reason| reason.to_string())?;
                Ok(tests
                    .iter()
                    .zip(&results)
                    .map(|(test, test_outcome)| QueryRow::test(test, test_outcome))
                    .collect())
            }
        }
    }
}
