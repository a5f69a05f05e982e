//! Answers the host's requests in one payment, by way of the issuer in Switcloud.

use std::{pin::pin, time::Duration};

use axum::http::StatusCode;
use tokio::{
    sync::mpsc,
    time::{Instant, timeout_at},
};

use super::host::{
    HostAmount, HostCall, HostListener, HostMessage, HostRefusal, HostReply, HostRoute,
};
use crate::{
    device::{Backend, FetchedPayment, PaymentWrite},
    emv::{Hex, List, Tag, tlv},
    model::PaymentState,
    protocol::StartPayment,
};

/// A late reversal is recognised for so many values of earlier authorizations.
const EARLIER_VALUES: usize = 64;
const OF_ONE_PAYMENT: [Tag; 4] = [Tag::PAN, Tag::AMOUNT, Tag::ATC, Tag::UNPREDICTABLE_NUMBER];

pub struct OnlinePayment<'a> {
    host: &'a mut HostListener,
    calls: mpsc::Receiver<HostCall>,
    backend: &'a mut Backend,
    payment: &'a FetchedPayment,
    /// What the test answers if swittest does not play the issuer, or knows before it has the ARQC.
    answer_in_advance: Option<&'a Hex>,
    /// The cryptogram and the unpredictable number of this payment's authorization.
    own_values: Vec<Vec<u8>>,
    authorization: List,
    seen: SeenByHost,
    is_operated: bool,
    /// The first thing that the host got wrong. The payment then says nothing about the terminal.
    mistake: Option<String>,
}

#[derive(Default)]
pub struct SeenByHost {
    pub has_authorization: bool,
    pub has_reversal: bool,
}

impl<'a> OnlinePayment<'a> {
    pub fn open(
        host: &'a mut HostListener,
        backend: &'a mut Backend,
        payment: &'a FetchedPayment,
        start: &'a StartPayment,
    ) -> Self {
        Self {
            calls: host.open_payment(),
            host,
            backend,
            payment,
            answer_in_advance: start.authorization_response.as_ref(),
            own_values: Vec::new(),
            authorization: List::default(),
            seen: SeenByHost::default(),
            is_operated: false,
            mistake: None,
        }
    }

    pub async fn serve_during<T>(&mut self, operating: impl Future<Output = T>) -> T {
        let mut operating = pin!(operating);
        loop {
            tokio::select! {
                biased;
                Some(call) = self.calls.recv() => self.answer(call).await,
                operated = &mut operating => return operated,
            }
        }
    }

    /// Waits for a reversal if there was an authorization, and for a late authorization if the test
    /// has an answer to one. Either would otherwise come in the next payment.
    pub async fn close(mut self, wait: Duration) -> Result<SeenByHost, String> {
        self.is_operated = true;
        let deadline = Instant::now() + wait;
        let may_hear_more = self.seen.has_authorization || self.answer_in_advance.is_some();
        while may_hear_more
            && !self.seen.has_reversal
            && let Ok(Some(call)) = timeout_at(deadline, self.calls.recv()).await
        {
            self.answer(call).await;
        }
        let earlier = &mut self.host.earlier_values;
        earlier.splice(..0, self.own_values);
        earlier.truncate(EARLIER_VALUES);
        self.mistake.map_or(Ok(self.seen), Err)
    }

    async fn answer(&mut self, call: HostCall) {
        let reply = match (call.route, call.message) {
            (_, Err(refusal)) => Err(self.note_mistake(refusal)),
            (HostRoute::Authorization, Ok(message)) => self.authorize(message).await,
            (HostRoute::Reversal, Ok(message)) => self.reverse(&message),
        };
        _ = call.reply.send(reply);
    }

    async fn authorize(&mut self, message: HostMessage) -> Result<HostReply, HostRefusal> {
        let conflict = |why| HostRefusal::new(StatusCode::CONFLICT, why);
        if self.seen.has_authorization {
            return Err(self.note_mistake(conflict("the payment has had its authorization")));
        }
        if self.is_operated {
            let why = "the authorization came after the command had ended";
            return Err(self.note_mistake(conflict(why)));
        }
        let authorization = self.read(&message)?;
        self.seen.has_authorization = true;
        self.authorization = tlv::read(&authorization);
        self.own_values = values_of_transaction(&self.authorization);
        let request = PaymentWrite {
            state: Some(PaymentState::Requested),
            authorization: Some(authorization.to_string()),
            pin_block: message
                .pin_block
                .filter(|block| !block.is_empty())
                .map(|block| block.to_string()),
            ..PaymentWrite::default()
        };
        let answer = match self.backend.write(self.payment, &request).await {
            Ok(answer) => answer,
            Err(status) => {
                let why = status.message.unwrap_or_default();
                return Err(self.note_mistake(HostRefusal::new(StatusCode::BAD_GATEWAY, &why)));
            }
        };
        let unreachable =
            || HostRefusal::new(StatusCode::GATEWAY_TIMEOUT, "the issuer cannot be reached");
        let answer = answer
            .as_ref()
            .or(self.answer_in_advance)
            .ok_or_else(unreachable)?;
        Ok(reply_with(answer))
    }

    fn reverse(&mut self, message: &HostMessage) -> Result<HostReply, HostRefusal> {
        let reversal = tlv::read(&self.read(message)?);
        let values = values_of_transaction(&reversal);
        let is_among = |known: &[Vec<u8>]| values.iter().any(|value| known.contains(value));
        if is_among(&self.host.earlier_values) && !is_among(&self.own_values) {
            let why = "this reverses an earlier payment, which is over";
            tracing::warn!("the host sent a reversal, and {why}");
            return Err(HostRefusal::new(StatusCode::CONFLICT, why));
        }
        if let Some(why) = self.why_not_its_own(&reversal) {
            return Err(self.note_mistake(HostRefusal::new(StatusCode::CONFLICT, &why)));
        }
        self.seen.has_reversal = true;
        Ok(HostReply::default())
    }

    /// A reversal need not repeat the authorization, but what it repeats must be the same.
    fn why_not_its_own(&self, reversal: &List) -> Option<String> {
        if !self.seen.has_authorization {
            return Some("a reversal came before any authorization of this payment".to_owned());
        }
        let differs = |tag: &Tag| {
            let both = reversal.find(*tag).zip(self.authorization.find(*tag));
            both.is_some_and(|(one, other)| one.value != other.value)
        };
        let tag = OF_ONE_PAYMENT.into_iter().find(differs)?;
        Some(format!(
            "the reversal has another {tag} than this payment's authorization"
        ))
    }

    fn read(&mut self, message: &HostMessage) -> Result<Hex, HostRefusal> {
        with_other_fields(message)
            .map_err(|why| self.note_mistake(HostRefusal::new(StatusCode::BAD_REQUEST, why)))
    }

    fn note_mistake(&mut self, refusal: HostRefusal) -> HostRefusal {
        let mistake = format!("a request of the host was refused: {}", refusal.error);
        self.mistake.get_or_insert(mistake);
        refusal
    }
}

/// Returns field 55, after the PAN and the amount from the message's own fields. These come first, so
/// that field 55 cannot hide them if it is broken, and they are left out where they only repeat it.
fn with_other_fields(message: &HostMessage) -> Result<Hex, &'static str> {
    if message.icc_data.is_empty() {
        return Err("icc_data is empty");
    }
    let mut fields = Vec::new();
    if let Some(pan) = &message.pan {
        let pan = pan.trim();
        let digits = format!("{pan:F<0$}", pan.len().next_multiple_of(2));
        let bytes = hex::decode(digits)
            .ok()
            .filter(|bytes| (1..=10).contains(&bytes.len()));
        fields.push((Tag::PAN, bytes.ok_or("pan is not 1 to 19 digits")?));
    }
    if let Some(amount) = &message.amount {
        let units = match amount {
            HostAmount::Number(units) => Some(*units),
            HostAmount::Digits(digits) => digits.trim().parse().ok(),
        };
        let digits = units
            .map(|units| format!("{units:012}"))
            .filter(|digits| digits.len() == 12);
        let bytes = digits.and_then(|digits| hex::decode(digits).ok());
        fields.push((
            Tag::AMOUNT,
            bytes.ok_or("amount is not minor units of at most 12 digits")?,
        ));
    }
    let icc_data = tlv::read(&message.icc_data);
    fields.retain(|(tag, value)| icc_data.find(*tag).is_none_or(|own| *own.value != **value));
    Ok(Hex(
        [tlv::encode(fields), message.icc_data.to_vec()].concat()
    ))
}

fn values_of_transaction(icc_data: &List) -> Vec<Vec<u8>> {
    let tags = [Tag::CRYPTOGRAM, Tag::UNPREDICTABLE_NUMBER];
    let elements = tags.iter().filter_map(|tag| icc_data.find(*tag));
    elements.map(|element| element.value.to_vec()).collect()
}

/// The response code goes in a field of its own, and the rest of the issuer's answer in field 55.
fn reply_with(answer: &Hex) -> HostReply {
    let (code, rest) = match &answer[..] {
        [0x8A, 2, first, second, rest @ ..] => (Some(vec![*first, *second]), rest),
        whole => {
            let code = tlv::read(whole)
                .find(Tag::RESPONSE_CODE)
                .map(|code| code.value.to_vec());
            (code, whole)
        }
    };
    HostReply {
        response_code: code.map(|code| String::from_utf8_lossy(&code).into_owned()),
        icc_data: Some(Hex(rest.to_vec())),
    }
}
