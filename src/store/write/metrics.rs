//! Counts of what has been committed since the daemon started.

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::model::RunEvent;

#[derive(Clone)]
pub struct StoreMetrics {
    tests: Family<[(&'static str, &'static str); 2], Counter>,
    payment_seconds: Histogram,
    pub commit_seconds: Histogram,
}

impl Default for StoreMetrics {
    fn default() -> Self {
        Self {
            tests: Family::default(),
            payment_seconds: Histogram::new(exponential_buckets(0.01, 3.0, 10)),
            commit_seconds: Histogram::new(exponential_buckets(0.000_25, 4.0, 8)),
        }
    }
}

impl StoreMetrics {
    pub fn count(&self, event: &RunEvent) {
        match event {
            RunEvent::TestEnded {
                verdict,
                reason,
                retried: false,
                ..
            } => {
                let reason = reason.as_ref().map_or("", |reason| reason.code.name());
                self.tests
                    .get_or_create(&[("verdict", verdict.name()), ("reason", reason)])
                    .inc();
            }
            RunEvent::PaymentEnded { evidence, .. } => self
                .payment_seconds
                .observe(evidence.duration_ms as f64 / 1000.0),
            _ => {}
        }
    }

    pub fn register(&self, registry: &mut Registry) {
        registry.register("tests", "Tests that have ended", self.tests.clone());
        registry.register(
            "payment_duration_seconds",
            "From a payment's start to its end",
            self.payment_seconds.clone(),
        );
        registry.register(
            "commit_duration_seconds",
            "How long the store takes to commit",
            self.commit_seconds.clone(),
        );
    }
}
