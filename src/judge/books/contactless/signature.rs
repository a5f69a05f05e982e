//! Verifies the signature that came with a transaction's cryptogram, by CDA or by fDDA.

use super::kernel_run::KernelRun;
use crate::{
    emv::Tag,
    judge::books::{
        card_action::CardAnswer,
        card_data::only_object,
        cda::verify_cda_signature,
        commands::SentCommand,
        signatures::{Invalid, KeySources},
    },
};

/// A bit of the AIP's first byte.
const CARD_HAS_DDA: u8 = 0x20;
const FDDA_VERSION: u8 = 0x01;

/// Returns `None` if the exchanges do not show everything that the card has signed.
pub fn verify_cda(run: &KernelRun<'_>, request: &SentCommand<'_>) -> Option<Result<(), Invalid>> {
    let template = only_object(&request.response).ok()?;
    let information = run.card.get(Tag::CRYPTOGRAM_INFORMATION)?[0];
    let answer = CardAnswer::new(request, &template, information);
    let covered = [
        &only_object(run.start.data()).ok()?.value[..],
        request.data(),
    ]
    .concat();
    let number = sent(run, Tag::UNPREDICTABLE_NUMBER, 4)?;
    let key = key_sources(run)?.icc_key();
    Some(key.and_then(|key| verify_cda_signature(&key, &answer, &covered, number).map(drop)))
}

/// Returns `None` as [`verify_cda`] does.
pub fn verify_fdda(run: &KernelRun<'_>) -> Option<Result<(), Invalid>> {
    let card = &run.card;
    let Some(signature) = card
        .get(Tag::DYNAMIC_SIGNATURE)
        .filter(|_| card.supports(CARD_HAS_DDA))
    else {
        return Some(Err(Invalid::new("the card gave no fDDA signature")));
    };
    let Some(of_card @ [FDDA_VERSION, ..]) = card.get(Tag::CARD_AUTHENTICATION_DATA) else {
        return Some(Err(Invalid::new(
            "the card has no tag 9F69 with version 01 of fDDA",
        )));
    };
    let covered = [
        sent(run, Tag::UNPREDICTABLE_NUMBER, 4)?,
        sent(run, Tag::AMOUNT, 6)?,
        sent(run, Tag::CURRENCY, 2)?,
        of_card,
    ];
    let key = key_sources(run)?.icc_key();
    Some(key.and_then(|key| {
        key.verify_dynamic_signature(signature, &covered.concat())
            .map(drop)
    }))
}

/// Returns the latest value that the card was sent in its usual length.
fn sent<'a>(run: &KernelRun<'a>, tag: Tag, length: usize) -> Option<&'a [u8]> {
    let in_request = run
        .cryptogram_command()
        .and_then(|request| request.sent(tag));
    let value = &in_request.or(run.start.sent(tag))?.value;
    (value.len() == length).then_some(value)
}

/// With a malformed AFL, the records that the card's certificate covers are not known.
fn key_sources<'r>(run: &'r KernelRun<'_>) -> Option<KeySources<'r>> {
    (!run.has_malformed_afl()).then(|| KeySources {
        config: run.view.circumstances.config,
        card: &run.card,
        rid: run.card.name.get(..5).unwrap_or_default(),
        date: run.settings.0.value(Tag::DATE),
    })
}
