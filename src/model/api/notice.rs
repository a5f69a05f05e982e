//! What a webhook can be told.

use crate::text::named_enum;

named_enum! {
    pub enum NoticeKind as "event" {
        RunEnded = "run.ended",
        BenchQuarantined = "bench.quarantined",
    }
}
