//! Decides which of the things that went wrong in a payment is its fault.

use super::{Observed, contradiction};
use crate::model::{PaymentState, Reason, ReasonCode, Status};

/// What went wrong in a payment, by where the engine saw it.
#[derive(Clone, Default)]
pub struct Faults {
    pub probe: Option<Reason>,
    /// Why the wait for the POI's reply and for its result ended without them.
    pub waiting: Option<Reason>,
    /// Why Switcloud could not create the payment, or give its result.
    pub backend: Option<Reason>,
}

impl Faults {
    pub fn is_empty(&self) -> bool {
        self.probe.is_none() && self.waiting.is_none() && self.backend.is_none()
    }
}

/// Returns the contradiction in the terminal's report. It outranks the fault that broke the payment
/// off, since a retry must not hide it.
pub fn contradiction(observed: &Observed, has_broken_off: bool) -> Option<Reason> {
    let may_go_on = has_broken_off && observed.state != Some(PaymentState::Completed);
    contradiction::find(
        &observed.report,
        may_go_on || observed.unreplaced_refusal.is_some(),
    )
}

/// Returns what broke the payment off: of several faults, the one that may have caused the others.
pub fn rank(observed: &Observed) -> Option<Reason> {
    let unexpected_reply = observed
        .reply
        .as_ref()
        .filter(|_| !observed.expects_code)
        .and_then(device_error);
    let unreplaced_refusal = observed.unreplaced_refusal.as_ref().map(|refusal| {
        ReasonCode::ProtocolError.because(format!("{}; no later write replaced it", refusal.why))
    });
    let in_order = [
        observed.faults.probe.clone(),
        unexpected_reply,
        observed.faults.waiting.clone(),
        observed.faults.backend.clone(),
        unreplaced_refusal,
    ];
    in_order.into_iter().flatten().next()
}

/// Returns `None` for a reply that says that all went well.
pub fn device_error(reply: &Status) -> Option<Reason> {
    (reply.code != 0)
        .then(|| ReasonCode::DeviceError.because(format!("the POI answered with {reply}")))
}
