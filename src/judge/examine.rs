//! Prepares a payment that has just ended for judging.

use super::{
    checks::Judge,
    facts::{evidence, observed::Observed, parsed::ParsedReport, payment_facts::Facts},
};
use crate::{
    emv::{CardSecrets, Masker, Masking},
    model::Evidence,
};

/// Returns a judge that sees the payment unmasked, and the masked evidence to store.
pub fn examine(observed: &Observed, masking: Masking, card: &CardSecrets) -> (Judge, Evidence) {
    let parsed = ParsedReport::of(observed);
    let report = &observed.report;
    let pin_blocks = report.pin_block.iter().chain(&report.earlier_pin_blocks);
    let masker = Masker::with_card(
        masking,
        pin_blocks.map(String::as_str),
        parsed.lists(),
        card,
    );
    let mut evidence = evidence::of(observed, &parsed, &masker);
    let facts = Facts::of(&evidence, evidence.fault.clone(), parsed.into_contents());
    let mut judge = Judge { facts, masker };
    evidence.agreement = judge.compare_with_trace();
    judge.facts.agreement = evidence.agreement.clone().unwrap_or_default();
    (judge, evidence)
}
