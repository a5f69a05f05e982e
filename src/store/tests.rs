use std::sync::Arc;

use super::*;
use crate::model::{AttemptId, BarePayment, Definition, PlannedTest, Verdict};

async fn open(folder: &tempfile::TempDir) -> Store {
    let url = Location::Sqlite(folder.path().join("store.db"));
    Store::open(&StoreSettings { url, ..StoreSettings::default() }, "test", Subscribers::default())
        .await
        .unwrap()
}

fn ended(verdict: Verdict) -> RunEvent {
    RunEvent::TestEnded {
        attempt: AttemptId::first(0),
        name: String::new(),
        verdict,
        reason: None,
        retried: false,
        waiver: None,
        carried_from: None,
    }
}

#[tokio::test]
async fn an_attempt_that_has_ended_is_not_counted_again_and_gets_no_further_payment() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(&folder).await;
    let run = store.create(NewRun::session(None, Default::default())).await.unwrap();
    let payment = BarePayment { payment_id: None, vcard_data: None, status_code: None };
    let test =
        PlannedTest { name: String::new(), definition: Definition::Payment(payment), config: Arc::default() };
    let journal = store.journal(run);
    journal.add_tests(0, &[test.clone(), test]);
    for verdicts in [&[Verdict::NonConclusive, Verdict::Pass][..], &[Verdict::Pass]] {
        verdicts.iter().for_each(|verdict| journal.record(ended(*verdict)));
        journal.flush().await;
    }
    store.close().await;

    let store = open(&folder).await;
    let journal = store.journal(run);
    journal.record(ended(Verdict::Pass));
    journal.flush().await;
    let counts = store.run(run).await.unwrap().unwrap().counts;
    assert_eq!((counts.non_conclusive, counts.total()), (1, 1));

    let poi_id = "till".parse().unwrap();
    journal.record(RunEvent::PaymentStarted {
        attempt: AttemptId::first(0),
        poi_id,
        payment_id: None,
        prompt: None,
    });
    assert!(journal.try_flush().await.is_err());
}
