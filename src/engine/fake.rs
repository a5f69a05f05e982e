//! A run without sockets or a store, for tests on a paused clock. Its POIs `a`, `b` and `c` do as a
//! payment's ID says: `250:yes` answers 0 after 250 ms, `no` answers 1, and `alert` or any other ID
//! brings an alert.

use std::{sync::Arc, time::Duration};

use tokio::task::JoinHandle;

use super::{BenchSessions, Engine, Halt, PaymentSettings, RunContext};
use crate::{
    lab::{Admission, DeviceSettings, Lab, Lease, Pools, Rank, RequestError, Timeouts},
    model::{PoiId, RunEvent, RunId, RunOptions, Status},
    protocol::{Answer, Request},
    store::{Journal, RunJournal},
    switcloud::{Embedded, RunSecrets, Switcloud, SwitcloudSettings},
};

pub struct FakeRun {
    pub benches: BenchSessions,
    pub journal: RunJournal,
    /// Resolves to all that was flushed, once the journal has been dropped.
    pub events: JoinHandle<Vec<RunEvent>>,
    pub lease: Lease,
    /// The POI `a`.
    pub poi: PoiId,
}

impl FakeRun {
    pub async fn start(options: RunOptions) -> Self {
        let lab = Lab::new(
            Timeouts::default(),
            DeviceSettings::default(),
            Pools::new(),
            Admission::default(),
            1,
            None,
        );
        let embedded = Embedded::new(
            SwitcloudSettings::default(),
            0,
            axum::http::uri::Scheme::HTTP,
        );
        let switcloud = Arc::new(Switcloud {
            embedded,
            remote: None,
            trusts_any_device: false,
        });
        let run = RunId::now();
        let backend = switcloud.open_session(run, RunSecrets::default());
        let engine = Engine {
            lab: lab.clone(),
            switcloud,
            payments: PaymentSettings::default(),
        };
        let mut benches = BenchSessions::new(Arc::new(RunContext::new(
            engine,
            options,
            backend,
            Halt::default(),
        )));

        let ids = ["a", "b", "c"].map(|id| id.parse::<PoiId>().unwrap());
        let (journal, events) = Journal::in_memory(run);
        let lease = lab.lease(run, Rank::now(0), &ids);
        for bench in lease.benches() {
            lab.attach_fake_poi(&bench.id, behave).await;
            benches.open(bench, &journal).await.unwrap();
        }
        Self {
            benches,
            journal,
            events,
            lease,
            poi: ids[0].clone(),
        }
    }
}

fn behave(request: &Request) -> (Duration, Result<Answer, RequestError>) {
    let Request::StartPayment(payment) = request else {
        return (Duration::ZERO, Ok(Answer::default()));
    };
    let id = &payment.payment_id.as_ref().unwrap().0;
    let (millis, word) = id.split_once(':').unwrap_or(("0", "alert"));
    let status = Status {
        code: u32::from(word != "yes"),
        message: None,
    };
    (
        Duration::from_millis(millis.parse().unwrap()),
        if word == "alert" {
            Err(RequestError::Alert(status))
        } else {
            Ok(status.into())
        },
    )
}
