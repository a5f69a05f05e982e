//! Turns what the issuer found into evidence.

use crate::{
    emv::{Hex, Masker, apdu::Trace, tlv},
    issuer::{ArqcError, Authorization},
    model::{ArqcStatus, IssuerEvidence},
    text::join,
};

pub fn evidence(
    authorization: Option<&Authorization>,
    trace: Option<&Trace>,
    masker: &Masker,
) -> IssuerEvidence {
    let Some(Authorization {
        request,
        answer,
        arqc,
        is_awaited,
    }) = authorization
    else {
        return IssuerEvidence {
            arqc: ArqcStatus::None,
            causes: Vec::new(),
            request: None,
            answer: None,
            not_awaited: false,
        };
    };
    let mask = |bytes: &Hex| masker.mask_tlv(bytes, &tlv::read(bytes));
    let mut causes = match (arqc, trace) {
        (Err(_), Some(trace)) => differences(request, trace, masker),
        _ => Vec::new(),
    };
    match arqc {
        Err(ArqcError::Missing(tags)) => {
            causes.push(format!("the authorization lacks {}", join(tags, ", ")))
        }
        Err(ArqcError::OtherCard(tag)) => {
            causes.push(format!("the reported {tag} is not this card's"))
        }
        Err(ArqcError::Wrong) if causes.is_empty() => {
            causes.push("the reported data gives another cryptogram".to_owned())
        }
        _ => {}
    }
    IssuerEvidence {
        arqc: if arqc.is_ok() {
            ArqcStatus::Valid
        } else {
            ArqcStatus::Invalid
        },
        causes,
        request: Some(mask(request)),
        answer: answer.as_ref().map(mask),
        not_awaited: !is_awaited,
    }
}

fn differences(request: &Hex, trace: &Trace, masker: &Masker) -> Vec<String> {
    let Some(transaction) = trace.final_transaction() else {
        return Vec::new();
    };
    let on_the_wire = transaction.values_at(transaction.cryptograms().next());
    let mut differences = Vec::new();
    for element in tlv::read(request).elements {
        let Some(wire) = on_the_wire.get(&element.tag) else {
            continue;
        };
        let passed = wire.from_terminal.as_ref().or(wire.from_card.as_ref());
        if let Some(passed) = passed.filter(|passed| **passed != element.hex()) {
            let reported = masker.value(element.tag, &element.hex());
            let passed = masker.value(element.tag, passed);
            differences.push(format!(
                "{} is {reported}, but {passed} in the exchanges",
                element.tag
            ));
        }
    }
    differences
}
