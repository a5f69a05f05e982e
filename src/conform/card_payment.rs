//! The card and the issuer of the payment that goes online.

use std::sync::Arc;

use crate::{
    card::{ResolvedCard, rids_of_shipped_keys, with_shipped_ca},
    device::{Reaction, Responder},
    emv::{
        Hex, Interface,
        apdu::{Instruction, RawTrace, TraceSource},
    },
    issuer::{ArqcError, Authorization, Issuer},
    model::{Config, IssuerSettings},
    probe::Probe,
    protocol::{Answer, StartPayment},
    text::join,
};

pub struct CardPayment {
    pub probe: Probe,
    pub card: ResolvedCard,
    pub config: Config,
    /// Its amount is above the configuration's floor limit.
    pub transaction_data: Hex,
}

impl CardPayment {
    pub fn terminal_config(&self) -> Arc<Config> {
        Arc::new(with_shipped_ca(
            &self.config,
            &rids_of_shipped_keys(&self.card),
        ))
    }

    pub fn issuer(&self) -> Issuer {
        Issuer::new(&self.card, IssuerSettings::default())
    }

    pub async fn insert_card(&mut self) -> Result<(), String> {
        let request = StartPayment {
            vcard_data: Some(serde_json::to_string(&self.card).expect("a card has only text keys")),
            ..StartPayment::default()
        };
        answer_in(self.probe.start_payment(request).await).map(drop)
    }

    /// Removes the card, and says how far the payment went. `request` is what the issuer was asked.
    pub fn conclude(&mut self, request: Option<Authorization>) -> Result<String, String> {
        let exchanges = answer_in(self.probe.remove_card())?
            .apdus
            .unwrap_or_default();
        let trace = RawTrace::from_iter(exchanges).read(TraceSource::Probe);
        if trace.is_empty() {
            return Err("it sent the card nothing".to_owned());
        }
        let request = request.ok_or("it wrote no authorization with an ARQC")?;
        match &request.arqc {
            Ok(()) => {}
            Err(ArqcError::Missing(tags)) => {
                return Err(format!("its authorization lacks {}", join(tags, ", ")));
            }
            Err(_) => return Err("its authorization does not give the card's ARQC".to_owned()),
        }
        if self.card.interface() == Interface::Contactless {
            return Ok("the issuer found its ARQC valid".to_owned());
        }
        if !request.is_awaited {
            return Err("it ended the payment in the write that asked the issuer".to_owned());
        }
        let mut exchanges = trace.exchanges();
        if !exchanges
            .any(|one| one.instruction == Instruction::ExternalAuthenticate && one.has_succeeded())
        {
            return Err("the card did not get the issuer's ARPC (91)".to_owned());
        }
        Ok("the issuer found its ARQC valid, and the card its ARPC".to_owned())
    }
}

fn answer_in(reaction: Reaction) -> Result<Answer, String> {
    match reaction {
        Reaction::Reply(answer) if answer.status.code == 0 => Ok(*answer),
        Reaction::Reply(answer) => Err(answer.status.message.unwrap_or_default()),
        _ => unreachable!("the probe answers every request"),
    }
}
