//! No payment is approved, or sent to the issuer, unless the card's answers allow that.

use super::{
    kernel_run::KernelRun,
    settings::ONLINE_CRYPTOGRAM_REQUIRED,
    signature::{verify_cda, verify_fdda},
};
use crate::{
    emv::{
        ContactlessKernel, Tag, TvrBit,
        apdu::{CryptogramType, Instruction},
        outcome::{APPROVED, ONLINE_REQUEST, OutcomeStatus, STATUS},
        outcomes_in_list,
    },
    judge::{
        NoValue,
        books::{
            clause::{Clause, Requirement},
            commands::SentCommand,
            findings::Findings,
            signatures::{Invalid, InvalidKind},
            transaction::PaymentView,
        },
    },
    model::EmvCheck,
};

const SECURITY_CAPABILITY: Tag = Tag::new(0xDF811F);
/// The bits for CDA in that tag, and in the AIP's first byte.
const TERMINAL_HAS_CDA: u8 = 0x08;
const CARD_HAS_CDA: u8 = 0x01;
const REFUND: u8 = 0x20;

/// How the terminal has accepted the card.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Acceptance {
    Offline,
    Online,
    /// Only `outcome_status` says that it is approved, which the issuer may have done.
    Either,
}

/// What the card's answers say about an acceptance.
enum Permission {
    Given(Requirement),
    Refused(Requirement),
    Unknown(&'static str),
}

/// `run` is the last transaction, if there was one.
pub fn check(
    view: PaymentView<'_>,
    run: Option<&KernelRun<'_>>,
    last: &SentCommand<'_>,
    findings: &mut Findings,
) {
    if run.is_none() && findings.is_left_out(EmvCheck::All) {
        return;
    }
    let acceptance = match acceptance(view) {
        Ok(Some(acceptance)) => acceptance,
        Ok(None) => return,
        Err(NoValue::Unknowable(reason)) => {
            return findings.leave_unchecked(EmvCheck::Outcome, reason);
        }
        Err(NoValue::NotReported(_)) => {
            return findings.leave_out(
                EmvCheck::Outcome,
                "it needs the terminal to report its outcome",
            );
        }
    };
    let (status, forbidden) = match acceptance {
        Acceptance::Offline | Acceptance::Either => (APPROVED, "no approval"),
        Acceptance::Online => (ONLINE_REQUEST, "no online request"),
    };
    let command = run.and_then(KernelRun::cryptogram_command).unwrap_or(last);
    let found = command.followed_by(status);
    let permission = match run {
        Some(run) => permission(run, acceptance),
        None => Permission::Refused(Clause::SelectNext.because("no transaction was started")),
    };
    match permission {
        Permission::Given(requirement) => {
            findings.judge(EmvCheck::Outcome, &requirement, status, found, true)
        }
        Permission::Refused(requirement) => {
            findings.fail(EmvCheck::Outcome, &requirement, forbidden, found)
        }
        Permission::Unknown(why) => findings.leave_out(EmvCheck::Outcome, why),
    }
}

/// Returns `None` for any other outcome. The kernel's own outcome is that in the authorization.
pub fn acceptance(view: PaymentView<'_>) -> Result<Option<Acceptance>, NoValue> {
    let facts = view.facts;
    let outcomes = facts
        .authorization
        .list()
        .map(outcomes_in_list)
        .unwrap_or_default();
    Ok(
        match outcomes
            .first()
            .and_then(|outcome| STATUS.read(outcome))
            .as_deref()
        {
            Some(APPROVED) => Some(Acceptance::Offline),
            Some(ONLINE_REQUEST) => Some(Acceptance::Online),
            Some(_) => None,
            None => match facts.outcome_status.clone()? {
                OutcomeStatus::Approved => Some(Acceptance::Either),
                OutcomeStatus::OnlineRequest => Some(Acceptance::Online),
                _ => None,
            },
        },
    )
}

fn permission(run: &KernelRun<'_>, acceptance: Acceptance) -> Permission {
    let clause = match run.kernel {
        ContactlessKernel::Two => Clause::Kernel2Outcome,
        ContactlessKernel::Three => Clause::Kernel3Cryptogram,
    };
    let refused = |facts: &str| Permission::Refused(clause.because(facts));
    if let Some(failed) = run.failed_command() {
        return refused(&failed.answer_in_words());
    }
    if run.needs_second_tap() {
        return refused("the phone asked for a second tap");
    }
    if run.settings.0.transaction_type() == Some(REFUND) {
        return Permission::Unknown("the books do not say how a refund is accepted");
    }
    let is_mag_stripe = run
        .later
        .iter()
        .any(|one| one.is(Instruction::ComputeCryptographicChecksum));
    let needs_issuer = match run.cryptogram_type() {
        None if is_mag_stripe => Some("the card is in mag-stripe mode"),
        Some(CryptogramType::Aac) | None => return refused("the card gave no TC and no ARQC"),
        Some(given) if run.asked_for().is_some_and(|asked| asked < given) => {
            return refused("the card gave a higher cryptogram than was asked for");
        }
        Some(CryptogramType::Arqc) => Some("the card gave an ARQC"),
        Some(CryptogramType::Tc) if has_required_issuer(run) => {
            Some("the TTQ required an online cryptogram")
        }
        Some(CryptogramType::Tc) => None,
    };
    let request = run.cryptogram_command();
    match (acceptance, needs_issuer) {
        (Acceptance::Offline, Some(facts)) => refused(facts),
        _ if let Some(request) = request.filter(|request| request.asks_for_cda()) => {
            by_signature(Clause::Kernel2Cda, verify_cda(run, request))
        }
        (Acceptance::Online, _) | (Acceptance::Either, Some(_)) => {
            Permission::Given(clause.because("the card gave a cryptogram for the issuer"))
        }
        _ if let Some(request) = request.filter(|_| run.kernel == ContactlessKernel::Two) => {
            without_cda(run, request)
        }
        (Acceptance::Either, None) if run.view.facts.written_parts.len() > 1 => {
            Permission::Unknown("the issuer may have approved the payment")
        }
        _ => by_signature(Clause::Fdda, verify_fdda(run)),
    }
}

fn has_required_issuer(run: &KernelRun<'_>) -> bool {
    let ttq = run
        .start
        .sent(Tag::TTQ)
        .filter(|_| run.kernel == ContactlessKernel::Three);
    ttq.is_some_and(
        |ttq| matches!(ttq.value[..], [_, second, ..] if second & ONLINE_CRYPTOGRAM_REQUIRED != 0),
    )
}

fn by_signature(clause: Clause, verified: Option<Result<(), Invalid>>) -> Permission {
    match verified {
        Some(Ok(())) => Permission::Given(clause.because("the card's signature is valid")),
        Some(Err(invalid)) if invalid.kind == InvalidKind::KeysUnknown => {
            Permission::Unknown("it needs the CA keys in the configuration")
        }
        Some(Err(invalid)) => Permission::Refused(clause.because(invalid.why)),
        None => {
            Permission::Unknown("the exchanges do not show everything that the card has signed")
        }
    }
}

/// Action analysis decides such a payment, unless the terminal has passed over CDA for no reason.
fn without_cda(run: &KernelRun<'_>, request: &SentCommand<'_>) -> Permission {
    let tvr = request.sent(Tag::TVR);
    let hides_it = tvr.is_some_and(|tvr| TvrBit::CdaFailed.is_set_in(&tvr.value) == Some(false));
    if run.card.supports(CARD_HAS_CDA) && hides_it {
        let Some([capability]) = run.settings.0.value(SECURITY_CAPABILITY) else {
            return Permission::Unknown(
                "it needs the security capability (DF811F) in the configuration",
            );
        };
        if capability & TERMINAL_HAS_CDA != 0 {
            let facts =
                "the card and the terminal have CDA, and the terminal asked for no signature";
            return Permission::Refused(Clause::Kernel2CdaRequest.because(facts));
        }
    }
    Permission::Given(Clause::Kernel2Outcome.because("the card gave a TC"))
}
