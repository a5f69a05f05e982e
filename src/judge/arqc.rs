//! Turns what the issuer found into evidence.

use super::agreement::on_the_wire;
use crate::{
    emv::{Hex, Masker, apdu::Exchange, tlv},
    issuer::{ArqcError, Authorization},
    model::{ArqcStatus, IssuerEvidence, Occurrence},
    text::join,
};

pub fn evidence(
    authorization: Option<&Authorization>,
    exchanges: &[Exchange],
    masker: &Masker,
) -> IssuerEvidence {
    let Some(Authorization { request, answer, arqc }) = authorization else {
        return IssuerEvidence { arqc: ArqcStatus::None, causes: Vec::new(), request: None, answer: None };
    };
    let mask = |bytes: &Hex| masker.mask_tlv(bytes, &tlv::read(bytes));
    let mut causes = if arqc.is_err() { differences(request, exchanges, masker) } else { Vec::new() };
    match arqc {
        Err(ArqcError::Missing(tags)) => causes.push(format!("the authorization lacks {}", join(tags, ", "))),
        Err(ArqcError::Wrong) if causes.is_empty() => {
            causes.push("the reported data gives another cryptogram".to_owned())
        }
        _ => {}
    }
    IssuerEvidence {
        arqc: if arqc.is_ok() { ArqcStatus::Valid } else { ArqcStatus::Invalid },
        causes,
        request: Some(mask(request)),
        answer: answer.as_ref().map(mask),
    }
}

fn differences(request: &Hex, exchanges: &[Exchange], masker: &Masker) -> Vec<String> {
    let (sent, mut differences) = (on_the_wire(exchanges, Occurrence::First), Vec::new());
    for element in tlv::read(request).elements {
        if let Some(sent) = sent.get(&element.tag).filter(|sent| ***sent != *element.value) {
            let [reported, sent] =
                [element.hex(), hex::encode_upper(sent)].map(|digits| masker.value(element.tag, &digits));
            differences.push(format!("{} is {reported}, but {sent} in the exchanges", element.tag));
        }
    }
    differences
}
