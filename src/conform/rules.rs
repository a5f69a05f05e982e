//! The conformance rules. Those that could crash a fragile device are checked last.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use tokio::time::timeout;
use uuid::Uuid;

use super::CardPayment;
use crate::{
    emv::{Hex, tlv},
    lab::{Link, Received},
    model::{Config, Interval, PoiId, Role, Transport},
    net::DeviceTrust,
    protocol::{Header, Incoming, Mid, Request, SetCredentials, StartPayment, Xid},
    switcloud::{Embedded, EmbeddedAccount, EmbeddedPayment, Snapshot, Stage},
    text::{excerpt, named_enum},
};

named_enum! {
    pub enum Rule as "rule" {
        ReturnsId = "answers 1001 with 2001, code 0 and a poi_id",
        EchoesXid = "echoes the xid, up to 2147483647",
        SplitFrame = "reads a frame that comes a byte at a time",
        JoinedFrames = "reads two messages that come at once",
        UnknownFields = "ignores fields that it does not know",
        EarlyPayment = "refuses 1003 before 1002",
        TakesCredentials = "answers 1002 with 2002 and code 0",
        MakesPayment = "makes a payment through Switcloud",
        GoesOnline = "pays online, with a card and its issuer",
        NoXid = "answers a request that has no xid",
        UnknownMid = "refuses an unknown mid, and goes on",
        BadJson = "sends an alert for bad JSON, and goes on",
    }
}

pub const RULES: &[Rule] = Rule::ALL;

const NO_CREDENTIALS: &str = "it has not taken the credentials";

/// The piece size that sends a message in one write.
const WHOLE: usize = usize::MAX;

/// The result of checking one rule. `Passed` and `Failed` describe what the device did.
pub enum RuleResult {
    Passed(String),
    Failed(String),
    /// The rule does not apply to this device, for the given reason.
    NotApplicable(&'static str),
    /// The device had stopped answering.
    NotTried,
}

/// A description of what the device did, which is `Ok` if it followed the rule.
type Observation = Result<String, String>;

/// The inputs and time limits of a conformance check.
pub struct ConformSetup {
    pub switcloud: Arc<Embedded>,
    /// Our address, as the device reached it.
    pub reached_at: SocketAddr,
    pub reply_timeout: Interval,
    /// The payment has its own time limit, because a person may have to present a card.
    pub payment_timeout: Interval,
    pub config: Arc<Config>,
    pub transaction_data: Hex,
    pub card: Option<String>,
    /// Absent unless the user has said how the terminal reaches a software card.
    pub card_payment: Option<CardPayment>,
}

pub struct DeviceUnderTest {
    link: Link,
    role: Role,
    setup: ConformSetup,
    /// How long the device has for its next answer.
    reply_timeout: Interval,
    /// The account at Switcloud whose credentials the POI has taken.
    account: Option<EmbeddedAccount>,
    id: Option<PoiId>,
    last_xid: u32,
    is_unresponsive: bool,
}

impl DeviceUnderTest {
    pub fn new(link: Link, role: Role, setup: ConformSetup) -> Self {
        Self {
            link,
            role,
            reply_timeout: setup.reply_timeout,
            setup,
            account: None,
            id: None,
            last_xid: 0,
            is_unresponsive: false,
        }
    }

    pub async fn check(&mut self, rule: Rule) -> RuleResult {
        let observation = match rule {
            _ if self.is_unresponsive => return RuleResult::NotTried,
            Rule::SplitFrame if self.link.transport() == Transport::WebSocket => {
                return RuleResult::NotApplicable("WebSocket has its own frames");
            }
            Rule::EarlyPayment | Rule::TakesCredentials | Rule::MakesPayment | Rule::GoesOnline
                if self.role == Role::Probe =>
            {
                return RuleResult::NotApplicable("a probe gets no 1002");
            }
            Rule::GoesOnline if self.setup.card_payment.is_none() => {
                return RuleResult::NotApplicable("give --listen, --vpcd or --relay for the card");
            }
            _ => self.exercise(rule).await,
        };
        // A late message from a failed check must not be mistaken for the answer to the next one.
        if observation.is_err() && !self.is_unresponsive {
            self.is_unresponsive = self.resynchronize().await.is_err();
        }
        observation.map_or_else(RuleResult::Failed, RuleResult::Passed)
    }

    async fn exercise(&mut self, rule: Rule) -> Observation {
        let identify = self.header(Mid::IDENTIFY);
        match rule {
            Rule::ReturnsId => {
                self.expect_id(Request::Identify.json(identify), identify, WHOLE)
                    .await
            }
            Rule::SplitFrame => {
                self.expect_id(Request::Identify.json(identify), identify, 1)
                    .await
            }
            Rule::EchoesXid => {
                let largest = Header {
                    xid: Some(Xid(i32::MAX.unsigned_abs())),
                    ..identify
                };
                self.expect_id(Request::Identify.json(largest), largest, WHOLE)
                    .await
            }
            Rule::NoXid => {
                let bare = Header {
                    xid: None,
                    ..identify
                };
                self.expect_id(Request::Identify.json(bare), bare, WHOLE)
                    .await
            }
            Rule::UnknownFields => {
                let json = format!(
                    r#"{{"header":{{"xid":{},"mid":1001,"new":1}},"payload":{{"new":"æ"}}}}"#,
                    self.last_xid
                );
                self.expect_id(json, identify, WHOLE).await
            }
            Rule::JoinedFrames => {
                let second = self.header(Mid::IDENTIFY);
                let both = [
                    Request::Identify.json(identify),
                    Request::Identify.json(second),
                ];
                self.send(&both, WHOLE).await?;
                self.id_in_reply_to(identify).await?;
                self.id_in_reply_to(second)
                    .await
                    .map(|_| "both were answered".to_owned())
                    .map_err(|observation| format!("to the second, {observation}"))
            }
            Rule::EarlyPayment => {
                let request = self.header(Mid::START_PAYMENT);
                let payment = StartPayment {
                    payment_id: Some(Uuid::new_v4().into()),
                    ..StartPayment::default()
                };
                self.expect_refusal(Request::StartPayment(payment).json(request), Some(request))
                    .await
            }
            Rule::TakesCredentials => self.takes_credentials().await,
            Rule::MakesPayment => self.makes_payment().await,
            Rule::GoesOnline => self.goes_online().await,
            Rule::UnknownMid => {
                let request = self.header(Mid(1999));
                self.expect_refusal(Request::Identify.json(request), Some(request))
                    .await
            }
            Rule::BadJson => self.expect_refusal(r#"{"header":"#.to_owned(), None).await,
        }
    }

    async fn takes_credentials(&mut self) -> Observation {
        let id = self
            .id
            .clone()
            .unwrap_or_else(|| Uuid::nil().to_string().parse().expect("a UUID is a POI ID"));
        let request = self.header(Mid::CREDENTIALS);
        let account = self.setup.switcloud.open_account(id);
        let credentials = account.credentials(self.setup.reached_at, DeviceTrust::Untrusted);
        let message = Request::Credentials(SetCredentials {
            credentials,
            came_with_run: false,
        });
        self.send(&[message.json(request)], WHOLE).await?;
        let reply = self.expect_success(request).await?;
        self.account = Some(account);
        Ok(describe(&reply))
    }

    /// Checks a whole payment. Any outcome passes, as long as the POI writes one that can be
    /// parsed. A terminal that reads only a software card gets one.
    async fn makes_payment(&mut self) -> Observation {
        let account = self.account.as_mut().ok_or(NO_CREDENTIALS)?;
        let mut config = self.setup.config.clone();
        if let Some(with_card) = &mut self.setup.card_payment {
            with_card.insert_card().await?;
            config = with_card.terminal_config();
        }
        let payment = account.create_payment(&config, &self.setup.transaction_data, None);
        let start = StartPayment {
            vcard_data: self.setup.card.clone(),
            ..StartPayment::default()
        };
        let (reply, written) = self.pay(payment, start).await?;
        let Some(authorization) = written.report.authorization else {
            return match written.report.outcome_status {
                Some(outcome) => Ok(format!("{reply}; it wrote only the outcome, {outcome}")),
                None => Err("it completed the payment with no authorization".to_owned()),
            };
        };
        let bytes: Hex = authorization
            .parse()
            .map_err(|cause| format!("its authorization is not hex: {cause}"))?;
        tlv::parse(&bytes).map_err(|cause| format!("its authorization is broken TLV {cause}"))?;
        Ok(format!(
            "{reply}; it wrote an authorization, and the payment is {}",
            written.state
        ))
    }

    async fn goes_online(&mut self) -> Observation {
        let account = self.account.as_mut().ok_or(NO_CREDENTIALS)?;
        let mut with_card = self
            .setup
            .card_payment
            .take()
            .expect("the rule needs a card");
        with_card.insert_card().await?;
        let issuer = with_card.issuer();
        let start = StartPayment {
            authorization_response: issuer.answer_in_advance(),
            ..StartPayment::default()
        };
        let config = with_card.terminal_config();
        let payment = account.create_payment(&config, &with_card.transaction_data, Some(issuer));
        let (reply, written) = self.pay(payment, start).await?;
        let seen = with_card.conclude(written.online_request)?;
        Ok(format!("{reply}; {seen}"))
    }

    /// Returns the POI's reply in words, and what it has written.
    async fn pay(
        &mut self,
        mut payment: EmbeddedPayment,
        mut start: StartPayment,
    ) -> Result<(String, Snapshot), String> {
        let request = self.header(Mid::START_PAYMENT);
        let limit = self.setup.payment_timeout;
        start.payment_id = Some(payment.id());
        self.send(&[Request::StartPayment(start).json(request)], WHOLE)
            .await?;
        self.reply_timeout = limit;
        let reply = self.expect_success(request).await;
        self.reply_timeout = self.setup.reply_timeout;
        let reply = describe(&reply?);
        timeout(limit.0, payment.reach(Stage::FinalOutcomeWritten))
            .await
            .ok();
        if let Some(what_is_missing) = payment.what_is_missing() {
            return Err(format!("{reply}; but within {limit} it {what_is_missing}"));
        }
        let mut written = payment.snapshot();
        match written.unreplaced_refusal.take() {
            Some(refusal) => Err(refusal.why),
            None => Ok((reply, written)),
        }
    }

    async fn expect_id(&mut self, json: String, request: Header, piece_size: usize) -> Observation {
        self.send(&[json], piece_size).await?;
        self.id_in_reply_to(request).await
    }

    async fn id_in_reply_to(&mut self, request: Header) -> Observation {
        let reply = self.expect_success(request).await?;
        let id: PoiId = reply
            .payload
            .poi_id
            .as_deref()
            .ok_or("the reply has no poi_id")?
            .parse()
            .map_err(|error| format!("{error}"))?;
        if let Some(role) = &reply.payload.device_type
            && !role.is_empty()
        {
            self.role = role.parse().map_err(|error| format!("{error}"))?;
        }
        match self.id.get_or_insert_with(|| id.clone()) {
            first if *first == id => Ok(format!("{}, {} {id}", describe(&reply), self.role.noun())),
            first => Err(format!("the poi_id was {first}, and is now {id}")),
        }
    }

    /// Waits for the reply to `request`, which must have code 0 and echo the xid.
    async fn expect_success(&mut self, request: Header) -> Result<Incoming, String> {
        let reply = self.next_message().await?;
        match request.xid {
            _ if reply.header.mid != request.mid.reply() || reply.payload.status.code != 0 => {
                Err(describe(&reply))
            }
            Some(xid) if reply.header.xid != Some(xid) => {
                Err(format!("{}; expected xid {}", describe(&reply), xid.0))
            }
            _ => Ok(reply),
        }
    }

    /// Sends an invalid message. The device must answer with an alert, or with an error reply if
    /// the message has a readable header, and must then keep answering.
    async fn expect_refusal(&mut self, json: String, request: Option<Header>) -> Observation {
        self.send(&[json], WHOLE).await?;
        let reply = self.next_message().await?;
        let is_error = request.is_some_and(|request| reply.header.mid == request.mid.reply())
            && reply.payload.status.code != 0;
        if !is_error && reply.header.mid != Mid::ALERT {
            return Err(describe(&reply));
        }
        self.resynchronize()
            .await
            .inspect_err(|_| self.is_unresponsive = true)
            .map_err(|observation| format!("{}; then to 1001, {observation}", describe(&reply)))?;
        Ok(describe(&reply))
    }

    /// Sends 1001 (get POI ID), and skips any messages that arrive before its reply.
    async fn resynchronize(&mut self) -> Result<(), String> {
        let request = self.header(Mid::IDENTIFY);
        self.send(&[Request::Identify.json(request)], WHOLE).await?;
        for _ in 0..10 {
            let Header { xid, mid } = self.next_message().await?.header;
            if mid == request.mid.reply() && xid.is_none_or(|xid| Some(xid) == request.xid) {
                return Ok(());
            }
        }
        Err("other messages kept coming".to_owned())
    }

    fn header(&mut self, mid: Mid) -> Header {
        self.last_xid += 1;
        Header {
            xid: Some(Xid(self.last_xid)),
            mid,
        }
    }

    async fn send(&mut self, messages: &[String], piece_size: usize) -> Result<(), String> {
        self.link
            .send_in_pieces(messages, piece_size, Duration::from_millis(5))
            .await
            .map_err(|ending| ending.to_string())
    }

    async fn next_message(&mut self) -> Result<Incoming, String> {
        let message = async {
            loop {
                match self.link.receive().await {
                    Ok(Received::Message(json)) => return Ok(json),
                    Ok(_) => {}
                    Err(ending) => {
                        self.is_unresponsive = true;
                        return Err(ending.to_string());
                    }
                }
            }
        };
        let json = timeout(self.reply_timeout.0, message)
            .await
            .map_err(|_| format!("no answer within {}", self.reply_timeout))??;
        Incoming::parse(&json).map_err(|cause| {
            format!(
                "{cause}, in {}",
                excerpt(&String::from_utf8_lossy(&json), 200)
            )
        })
    }
}

fn describe(Incoming { header, payload }: &Incoming) -> String {
    let kind = if header.mid == Mid::ALERT {
        "an alert".to_owned()
    } else {
        header.mid.0.to_string()
    };
    let xid = header
        .xid
        .map_or_else(|| "no xid".to_owned(), |xid| format!("xid {}", xid.0));
    format!(
        "{kind}, {xid}, {}",
        excerpt(&payload.status.to_string(), 200)
    )
}
