//! What the simulated POI takes from Switcloud, and what it writes there.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_with::skip_serializing_none;

use super::{kernel::ConfiguredApplication, report::Report};
use crate::{
    device::{Backend, FetchedPayment, PaymentWrite, RUNTIME_ERROR, error},
    emv::Hex,
    model::{PaymentState, Status},
};

/// The applications of the configuration that was read last.
#[derive(Default)]
pub struct KnownApplications {
    config: Option<Arc<RawValue>>,
    applications: Vec<ConfiguredApplication>,
}

impl KnownApplications {
    pub fn of(&mut self, config: &Arc<RawValue>) -> Result<&[ConfiguredApplication], Status> {
        #[derive(Deserialize)]
        struct PoiConfigReply {
            emv_config: Option<EmvConfigReply>,
        }
        #[derive(Deserialize)]
        struct EmvConfigReply {
            emv_nominal_list: EmvListReply,
        }
        #[derive(Deserialize)]
        struct EmvListReply {
            emvs: Vec<ConfiguredApplication>,
        }
        if !self
            .config
            .as_ref()
            .is_some_and(|known| Arc::ptr_eq(known, config))
        {
            let read: PoiConfigReply = serde_json::from_str(config.get()).map_err(|cause| {
                error(
                    RUNTIME_ERROR,
                    format!("cannot read the configuration: {cause}"),
                )
            })?;
            let list = read.emv_config.map(|config| config.emv_nominal_list.emvs);
            self.applications = list.unwrap_or_default();
            self.config = Some(config.clone());
        }
        Ok(&self.applications)
    }
}

pub async fn write(
    backend: &mut Backend,
    payment: &FetchedPayment,
    report: &Report,
) -> Result<(), Status> {
    #[skip_serializing_none]
    #[derive(Serialize)]
    struct LogsPatch<'a> {
        all_tags: Option<&'a Hex>,
        signals: &'a Hex,
    }
    let logs = LogsPatch {
        all_tags: Some(&report.all_tags).filter(|tags| !tags.is_empty()),
        signals: &report.signals,
    };
    backend.write_logs(payment, &logs).await?;
    let update = PaymentWrite {
        state: Some(PaymentState::Completed),
        outcome_status: Some(
            report
                .status
                .parse()
                .expect("the simulator knows its statuses"),
        ),
        authorization: Some(report.authorization.to_string()),
        completion: report.completion.as_ref().map(Hex::to_string),
        ..PaymentWrite::default()
    };
    backend.write(payment, &update).await.map(drop)
}
