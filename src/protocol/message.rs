//! The JSON messages: four requests, their replies, and the alert.

use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{
    card::CardState,
    emv::{Hex, MaskedText, Masker, Masking, apdu::RawExchange, tlv},
    model::{Cardholder, Credentials, MessagePayload, PaymentId, Redacted, Status},
};

/// The message ID, which identifies the kind of message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mid(pub u32);

impl Mid {
    pub const ALERT: Self = Self(0);
    pub const IDENTIFY: Self = Self(1001);
    pub const CREDENTIALS: Self = Self(1002);
    pub const START_PAYMENT: Self = Self(1003);
    /// Only a probe that traces is sent this.
    pub const REMOVE_CARD: Self = Self(1101);
    const REQUESTS: [Self; 4] = [
        Self::IDENTIFY,
        Self::CREDENTIALS,
        Self::START_PAYMENT,
        Self::REMOVE_CARD,
    ];

    /// Names the message in errors and reports.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::ALERT => "alert",
            Self::IDENTIFY => "get POI ID",
            Self::CREDENTIALS => "set credentials",
            Self::START_PAYMENT => "start payment",
            Self::REMOVE_CARD => "remove card",
            _ if Self::REQUESTS.map(Self::reply).contains(&self) => "reply",
            _ => "unknown",
        }
    }

    pub fn reply(self) -> Self {
        Self(self.0.saturating_add(1000))
    }
}

/// The exchange ID, which a reply repeats from its request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Xid(pub u32);

#[skip_serializing_none]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    pub xid: Option<Xid>,
    pub mid: Mid,
}

#[skip_serializing_none]
#[derive(Debug, Serialize, Deserialize)]
pub struct Envelope<P> {
    pub header: Header,
    pub payload: Option<P>,
}

impl<P: Serialize> Envelope<P> {
    pub fn json(header: Header, payload: Option<P>) -> String {
        serde_json::to_string(&Self { header, payload }).expect("a payload has only text keys")
    }
}

/// A message from the daemon to a device. Every reply is read as an [`Answer`].
pub enum Request {
    Identify,
    Credentials(SetCredentials),
    StartPayment(StartPayment),
    RemoveCard,
}

/// The payload of message 1002 (set credentials).
#[derive(Clone)]
pub struct SetCredentials {
    pub credentials: Credentials,
    /// Whether the user submitted the credentials with the run. If so, not even the URL may be
    /// stored.
    pub came_with_run: bool,
}

/// The payload of message 1003 (start payment).
#[skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
pub struct StartPayment {
    pub payment_id: Option<PaymentId>,
    pub vcard_data: Option<String>,
    pub authorization_response: Option<Hex>,
    /// For a POI that plays the cardholder.
    pub cardholder: Option<Cardholder>,
    /// For a POI outside its terminal: the test's prompt, and how long the daemon waits.
    pub prompt: Option<String>,
    pub time_limit_ms: Option<u64>,
    /// What the software card remembered at the end of the test's previous payment.
    pub card_state: Option<CardState>,
    /// Whether `vcard_data` is a software card, whose PIN and keys must not be stored.
    #[serde(skip)]
    pub has_software_card: bool,
    /// The PINs of the software card and of the cardholder, which a device's messages must not show.
    #[serde(skip)]
    pub card_pins: Vec<String>,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct ExposedCredentials<'a> {
    switcloud_url: &'a str,
    client_id: &'a str,
    client_secret: &'a str,
    attestation_header_name: Option<&'a str>,
    attestation_header_value: Option<&'a str>,
}

impl SetCredentials {
    fn exposed(&self) -> ExposedCredentials<'_> {
        let credentials = &self.credentials;
        let header_value = credentials.attestation_header_value.as_ref();
        ExposedCredentials {
            switcloud_url: &credentials.switcloud_url,
            client_id: &credentials.client_id,
            client_secret: credentials.client_secret.expose_secret(),
            attestation_header_name: credentials.attestation_header_name.as_deref(),
            attestation_header_value: header_value.map(ExposeSecret::expose_secret),
        }
    }

    fn redacted(&self) -> MessagePayload {
        let credentials = &self.credentials;
        let hidden = Redacted::Redacted;
        let url = if self.came_with_run {
            hidden.to_string()
        } else {
            credentials.switcloud_url.clone()
        };
        let has_header_name = credentials.attestation_header_name.is_some();
        let has_header_value = credentials.attestation_header_value.is_some();
        MessagePayload {
            switcloud_url: Some(url),
            client_id: Some(hidden),
            client_secret: Some(hidden),
            attestation_header_name: has_header_name.then_some(hidden),
            attestation_header_value: has_header_value.then_some(hidden),
            ..MessagePayload::default()
        }
    }
}

impl StartPayment {
    fn redacted(&self, masking: Masking) -> MessagePayload {
        let mut payload = MessagePayload {
            payment_id: self.payment_id.clone(),
            ..MessagePayload::default()
        };
        if let Some(card) = &self.vcard_data {
            let masking = if self.has_software_card {
                Masking::Full
            } else {
                masking
            };
            payload.vcard_data = Some(MaskedText::opaque(card, masking));
        }
        if let Some(response) = &self.authorization_response {
            let list = tlv::read(response);
            let masked = Masker::new(masking, None, [&list]).mask_tlv(response, &list);
            payload.authorization_response = Some(masked);
        }
        payload
    }
}

impl Request {
    pub fn mid(&self) -> Mid {
        match self {
            Self::Identify => Mid::IDENTIFY,
            Self::Credentials(_) => Mid::CREDENTIALS,
            Self::StartPayment(_) => Mid::START_PAYMENT,
            Self::RemoveCard => Mid::REMOVE_CARD,
        }
    }

    pub fn json(&self, header: Header) -> String {
        match self {
            Self::Identify | Self::RemoveCard => Envelope::<()>::json(header, None),
            Self::StartPayment(payment) => Envelope::json(header, Some(payment)),
            Self::Credentials(request) => Envelope::json(header, Some(request.exposed())),
        }
    }

    /// Returns the payload without its secrets, for the message log.
    pub fn redacted(&self, masking: Masking) -> MessagePayload {
        match self {
            Self::Identify | Self::RemoveCard => MessagePayload::default(),
            Self::Credentials(request) => request.redacted(),
            Self::StartPayment(request) => request.redacted(masking),
        }
    }

    /// Returns the secrets in this request, which must be kept out of the logs if a device echoes
    /// them.
    pub fn secrets(&self) -> Vec<&str> {
        match self {
            Self::Identify | Self::RemoveCard => Vec::new(),
            Self::StartPayment(payment) => payment.vcard_data.as_deref().into_iter().collect(),
            Self::Credentials(SetCredentials { credentials, .. }) => {
                let mut secrets = vec![credentials.client_secret.expose_secret()];
                if let Some(value) = &credentials.attestation_header_value {
                    secrets.push(value.expose_secret());
                }
                secrets
            }
        }
    }
}

/// The payload of any reply or alert.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    pub status: Status,
    pub poi_id: Option<String>,
    pub device_type: Option<String>,
    /// The value of `devices.secret`, from a device that cannot send it in an HTTP header.
    pub device_secret: Option<String>,
    pub features: Option<Vec<String>>,
    pub fixed_config: Option<String>,
    /// In the reply to 1003, from a POI that has a host: whether that got a reversal.
    pub reversal: Option<bool>,
    /// In the reply to 1101: the card's exchanges.
    pub apdus: Option<Vec<RawExchange>>,
    /// Whether exchanges are missing at the end of `apdus`, because there were too many.
    pub apdus_cut: Option<bool>,
    pub card_state: Option<CardState>,
    /// The seed of the card's random numbers.
    pub card_seed: Option<u32>,
}

impl From<Status> for Answer {
    fn from(status: Status) -> Self {
        Self {
            status,
            ..Self::default()
        }
    }
}

/// A message from a device.
#[derive(Debug, PartialEq, Eq, Deserialize)]
pub struct Incoming {
    pub header: Header,
    pub payload: Answer,
}

impl Incoming {
    pub fn parse(json: &[u8]) -> Result<Self, serde_json::Error> {
        serde_json::from_slice(json)
    }
}

pub fn alert(status: Status) -> String {
    let header = Header {
        xid: None,
        mid: Mid::ALERT,
    };
    Envelope::json(header, Some(Answer::from(status)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_leaves_out_what_it_does_not_have() {
        let json = |request: Request| {
            request.json(Header {
                xid: Some(Xid(7)),
                mid: request.mid(),
            })
        };
        assert_eq!(
            json(Request::Identify),
            r#"{"header":{"xid":7,"mid":1001}}"#
        );
        assert_eq!(
            json(Request::StartPayment(StartPayment {
                vcard_data: Some("a\"b".into()),
                ..StartPayment::default()
            })),
            r#"{"header":{"xid":7,"mid":1003},"payload":{"vcard_data":"a\"b"}}"#
        );
    }

    #[test]
    fn unknown_fields_are_ignored() {
        let json = br#"{"header":{"mid":2003,"x":1},"payload":{"status":{"code":0},"y":[]}}"#;
        let header = Incoming::parse(json).unwrap().header;
        assert_eq!(header.xid, None);
        assert_eq!(header.mid, Mid(2003));
    }

    #[test]
    fn any_status_code_is_read() {
        let json = br#"{"header":{"mid":2003},
            "payload":{"status":{"code":4294967295,"message":null}}}"#;
        assert_eq!(Incoming::parse(json).unwrap().payload.status.code, u32::MAX);
    }

    #[test]
    fn an_incomplete_message_is_refused() {
        for json in [
            r#"{"payload":{"status":{"code":0}}}"#,
            r#"{"header":{"mid":2003}}"#,
            r#"{"header":{"mid":2003},"payload":{"status":{}}}"#,
            "OK",
        ] {
            assert!(Incoming::parse(json.as_bytes()).is_err(), "{json}");
        }
    }
}
