//! What a table's first row makes: its name and arguments, checked.

use std::sync::Arc;

use super::{Wiki, query::Query};
use crate::{
    engine::PaymentOutcome,
    model::{Config, Definition, PlannedTest, PoiId, Row, Verdict},
    runs::Session,
    text::named_enum,
};

named_enum! {
    enum Name as "table" {
        Payments = "Payments",
        Suite = "Suite",
        Benches = "Benches",
        Bench = "Bench",
    }
}

pub enum Fixture {
    /// A payment for each row.
    Payments(BenchFixture),
    /// A script.
    Bench(BenchFixture),
    Query(Query),
}

impl Wiki {
    pub(super) async fn make(&mut self, name: &str, mut arguments: Vec<String>) -> Result<Fixture, String> {
        arguments.retain(|argument| !argument.is_empty());
        let poi = |id: &String| id.parse::<PoiId>().map_err(|error| error.to_string());
        match (name.parse::<Name>().map_err(|error| error.to_string())?, &arguments[..]) {
            (Name::Benches, []) => Ok(Fixture::Query(Query::Benches)),
            (Name::Benches, _) => Err("Benches takes no argument".to_owned()),
            (Name::Suite, [id, suite, selection @ ..]) if selection.len() < 2 => {
                let tests = self.session.suite(suite.clone(), selection.first().cloned());
                Ok(Fixture::Query(Query::Suite(poi(id)?, tests.await?)))
            }
            (Name::Suite, _) => {
                Err("Suite takes a POI ID, a suite's name and, if you like, a selection".to_owned())
            }
            (name, []) => Err(format!("{name} takes a POI ID, and then the names of configuration scopes")),
            (name, [id, scopes @ ..]) => {
                let (poi, config) = (poi(id)?, self.session.config(scopes.to_vec()).await?);
                self.tables += 1;
                let till = BenchFixture { poi, config, table: self.tables, payments: 0 };
                Ok(if name == Name::Payments { Fixture::Payments(till) } else { Fixture::Bench(till) })
            }
        }
    }
}

/// Makes one table's payments.
pub struct BenchFixture {
    poi: PoiId,
    config: Arc<Config>,
    table: u32,
    payments: u32,
}

impl BenchFixture {
    /// An error says why there is no answer of the terminal's to show.
    pub async fn pay(&mut self, session: &mut Session, row: Row) -> Result<PaymentOutcome, String> {
        row.check()?;
        self.payments += 1;
        let test = PlannedTest {
            name: format!("table {}, payment {}", self.table, self.payments),
            definition: Definition::Row(Box::new(row)),
            config: self.config.clone(),
        };
        let tested = session.run(&self.poi, &[test]).await.map_err(|reason| reason.to_string())?.remove(0);
        match tested.last {
            Some(paid) if paid.judge.fault().is_none() || tested.verdict == Verdict::Fail => Ok(paid),
            _ => Err(tested.summary()),
        }
    }

    pub async fn send_credentials(&self, session: &mut Session) -> Result<(), String> {
        session.send_credentials(&self.poi).await.map_err(|reason| reason.to_string())
    }
}
