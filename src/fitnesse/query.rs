//! The `Suite` and `Benches` tables, whose rows come from the daemon.

use std::collections::BTreeMap;

use crate::{
    engine::TestOutcome,
    model::{BenchInfo, BenchState, PlannedTest, PoiId, ReasonCode, Verdict, boolean},
    runs::Session,
    text::{Unknown, named_enum, same_name},
};

named_enum! {
    pub enum Column as "column" {
        Test = "test",
        Verdict = "verdict",
        Reason = "reason",
        Message = "message",
        PoiId = "poi id",
        State = "state",
        Probe = "probe",
    }
}

impl Column {
    /// A value as the daemon would spell it, if it is one that this column can have.
    pub fn respell(self, written: &str) -> String {
        let respelt = match self {
            Self::Verdict => written.parse::<Verdict>().ok().map(|value| value.to_string()),
            Self::Reason => written.parse::<ReasonCode>().ok().map(|value| value.to_string()),
            Self::State => written.parse::<BenchState>().ok().map(|value| value.to_string()),
            Self::PoiId => written.parse::<PoiId>().ok().map(|value| value.to_string()),
            Self::Probe => boolean(written).ok().map(|value| value.to_string()),
            Self::Test | Self::Message => None,
        };
        respelt.unwrap_or_else(|| written.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}

pub enum Query {
    Suite(PoiId, Vec<PlannedTest>),
    Benches,
}

/// One row of a query's answer.
pub struct Found {
    values: BTreeMap<Column, String>,
    /// Why a test is NON CONCLUSIVE or NOT RUN.
    pub unchecked_reason: Option<String>,
}

impl Found {
    pub fn get(&self, column: Column) -> &str {
        self.values.get(&column).map_or("", String::as_str)
    }

    /// The exception for a page that would not show this test's FAIL.
    pub fn unstated_failure(&self) -> Option<String> {
        let (test, message) = (self.get(Column::Test), self.get(Column::Message));
        (self.get(Column::Verdict) == Verdict::Fail.name())
            .then(|| format!("give each test a row with its verdict; `{test}` is FAIL: {message}"))
    }

    fn test(test: &PlannedTest, tested: &TestOutcome) -> Self {
        let (code, message) =
            tested.reason.as_ref().map(|reason| (reason.code.to_string(), reason.message.clone())).unzip();
        let values = [
            (Column::Test, test.name.clone()),
            (Column::Verdict, tested.verdict.to_string()),
            (Column::Reason, code.unwrap_or_default()),
            (Column::Message, message.unwrap_or_default()),
        ];
        let is_answer = matches!(tested.verdict, Verdict::Pass | Verdict::Fail);
        Self { values: values.into(), unchecked_reason: (!is_answer).then(|| tested.summary()) }
    }

    fn bench(bench: &BenchInfo) -> Self {
        let values = [
            (Column::PoiId, bench.poi_id.to_string()),
            (Column::State, bench.state.to_string()),
            (Column::Probe, bench.probe.is_some().to_string()),
        ];
        Self { values: values.into(), unchecked_reason: None }
    }
}

impl Query {
    pub fn all_columns(&self) -> &'static [Column] {
        match self {
            Self::Suite(..) => &[Column::Test, Column::Verdict, Column::Reason, Column::Message],
            Self::Benches => &[Column::PoiId, Column::State, Column::Probe],
        }
    }

    /// The column under each header, or `None` under a comment. An error comes with its header's index.
    pub fn columns(&self, headers: &[String]) -> Result<Vec<Option<Column>>, (usize, String)> {
        let (known, mut columns) = (self.all_columns(), Vec::new());
        for (index, header) in headers.iter().enumerate() {
            let column =
                known.iter().copied().find(|column| same_name(column.name(), header.trim_end_matches('?')));
            match column {
                None if header.starts_with('#') => {}
                None => {
                    return Err((
                        index,
                        Unknown::new("column", header, known.iter().map(|column| column.name())).to_string(),
                    ));
                }
                Some(column) if columns.contains(&Some(column)) => {
                    return Err((index, format!("the column `{column}` is there twice")));
                }
                Some(_) => {}
            }
            columns.push(column);
        }
        if matches!(self, Self::Suite(..)) && !columns.contains(&Some(Column::Verdict)) {
            return Err((
                0,
                "a Suite table needs a `verdict` column, or a test that fails would not show".to_owned(),
            ));
        }
        Ok(columns)
    }

    pub async fn ask(&self, session: &mut Session) -> Result<Vec<Found>, String> {
        match self {
            Self::Benches => Ok(session.benches().iter().map(Found::bench).collect()),
            Self::Suite(poi, tests) => {
                let results = session.run(poi, tests).await.map_err(|reason| reason.to_string())?;
                Ok(tests.iter().zip(&results).map(|(test, tested)| Found::test(test, tested)).collect())
            }
        }
    }
}
