//! Decides which of the things that went wrong in a payment is its fault.

use super::{contradiction, observed::Observed};
use crate::model::{PaymentState, Reason, ReasonCode, Status};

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
    let unexpected_reply = match &observed.reply {
        Some(reply) if !observed.expects_code => device_error(reply),
        _ => None,
    };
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
    if reply.code == 0 {
        return None;
    }
    Some(ReasonCode::DeviceError.because(format!("the POI answered with {reply}")))
}
