//! The rules, in an order that leaves for last those that a fragile device may not survive.

use std::time::Duration;

use tokio::time::timeout;
use uuid::Uuid;

use super::Setup;
use crate::{
    emv::{Hex, tlv},
    lab::{Link, Received},
    model::{Interval, PoiId, Role, Transport},
    protocol::{Header, Incoming, Mid, Request, SetCredentials, StartPayment, Xid},
    switcloud::{EmbeddedAccount, Stage},
    text::{excerpt, named_enum},
};

named_enum! {
    pub enum Rule as "rule" {
        GivesId = "answers 1001 with 2001, code 0 and a poi_id",
        EchoesXid = "echoes the xid, up to 2147483647",
        SplitFrame = "reads a frame that comes a byte at a time",
        JoinedFrames = "reads two messages that come at once",
        UnknownFields = "ignores fields that it does not know",
        EarlyPayment = "refuses 1003 before 1002",
        TakesCredentials = "answers 1002 with 2002 and code 0",
        MakesPayment = "makes a payment through Switcloud",
        NoXid = "answers a request that has no xid",
        UnknownMid = "refuses an unknown mid, and goes on",
        BadJson = "sends an alert for bad JSON, and goes on",
    }
}

pub const RULES: &[Rule] = Rule::ALL;

/// Each with what was seen.
pub enum Finding {
    Kept(String),
    Broken(String),
    /// The rule is not for this device.
    Moot(&'static str),
    /// The device had stopped answering.
    Untried,
}

type Seen = Result<String, String>;

pub struct DeviceUnderTest {
    link: Link,
    role: Role,
    setup: Setup,
    /// How long the device has for its next answer.
    patience: Interval,
    /// The account at Switcloud whose credentials the POI has taken.
    account: Option<EmbeddedAccount>,
    id: Option<PoiId>,
    last_xid: u32,
    is_lost: bool,
}

impl DeviceUnderTest {
    pub fn new(link: Link, role: Role, setup: Setup) -> Self {
        Self {
            link,
            role,
            patience: setup.patience,
            setup,
            account: None,
            id: None,
            last_xid: 0,
            is_lost: false,
        }
    }

    pub async fn examine(&mut self, rule: Rule) -> Finding {
        let seen = match rule {
            _ if self.is_lost => return Finding::Untried,
            Rule::SplitFrame if self.link.transport() == Transport::WebSocket => {
                return Finding::Moot("WebSocket has its own frames");
            }
            Rule::EarlyPayment | Rule::TakesCredentials | Rule::MakesPayment if self.role == Role::Probe => {
                return Finding::Moot("a probe gets no 1002");
            }
            _ => self.put_to(rule).await,
        };
        // Whatever went wrong must not be taken for an answer to the next rule.
        if seen.is_err() && !self.is_lost {
            self.is_lost = self.catch_up().await.is_err();
        }
        seen.map_or_else(Finding::Broken, Finding::Kept)
    }

    async fn put_to(&mut self, rule: Rule) -> Seen {
        let identify = self.header(Mid::IDENTIFY);
        match rule {
            Rule::GivesId => self.identifies(Request::Identify.json(identify), identify, usize::MAX).await,
            Rule::SplitFrame => self.identifies(Request::Identify.json(identify), identify, 1).await,
            Rule::EchoesXid => {
                let largest = Header { xid: Some(Xid(i32::MAX.unsigned_abs())), ..identify };
                self.identifies(Request::Identify.json(largest), largest, usize::MAX).await
            }
            Rule::NoXid => {
                let bare = Header { xid: None, ..identify };
                self.identifies(Request::Identify.json(bare), bare, usize::MAX).await
            }
            Rule::UnknownFields => {
                let json = format!(
                    r#"{{"header":{{"xid":{},"mid":1001,"new":1}},"payload":{{"new":"æ"}}}}"#,
                    self.last_xid
                );
                self.identifies(json, identify, usize::MAX).await
            }
            Rule::JoinedFrames => {
                let second = self.header(Mid::IDENTIFY);
                self.send(&[Request::Identify.json(identify), Request::Identify.json(second)], usize::MAX)
                    .await?;
                self.id_in_reply_to(identify).await?;
                self.id_in_reply_to(second)
                    .await
                    .map(|_| "both were answered".to_owned())
                    .map_err(|seen| format!("to the second, {seen}"))
            }
            Rule::EarlyPayment => {
                let request = self.header(Mid::START_PAYMENT);
                let payment =
                    StartPayment { payment_id: Some(Uuid::new_v4().into()), ..StartPayment::default() };
                self.refuses(Request::StartPayment(payment).json(request), Some(request)).await
            }
            Rule::TakesCredentials => self.takes_credentials().await,
            Rule::MakesPayment => self.makes_payment().await,
            Rule::UnknownMid => {
                let request = self.header(Mid(1999));
                self.refuses(Request::Identify.json(request), Some(request)).await
            }
            Rule::BadJson => self.refuses(r#"{"header":"#.to_owned(), None).await,
        }
    }

    async fn takes_credentials(&mut self) -> Seen {
        let id =
            self.id.clone().unwrap_or_else(|| Uuid::nil().to_string().parse().expect("a UUID is a POI ID"));
        let (request, account) = (self.header(Mid::CREDENTIALS), self.setup.switcloud.open_account(id));
        let credentials = account.credentials(self.setup.reached_at, false);
        self.send(
            &[Request::Credentials(SetCredentials { credentials, is_users: false }).json(request)],
            usize::MAX,
        )
        .await?;
        let reply = self.success(request).await?;
        self.account = Some(account);
        Ok(describe(&reply))
    }

    /// Any outcome will do, as long as the POI writes one that can be read.
    async fn makes_payment(&mut self) -> Seen {
        let (request, limit) = (self.header(Mid::START_PAYMENT), self.setup.payment_patience);
        let account = self.account.as_mut().ok_or("it has not taken the credentials")?;
        let mut payment = account.create_payment(&self.setup.config, &self.setup.transaction_data);
        let start = StartPayment {
            payment_id: Some(payment.id()),
            vcard_data: self.setup.card.clone(),
            ..StartPayment::default()
        };
        self.send(&[Request::StartPayment(start).json(request)], usize::MAX).await?;
        self.patience = limit;
        let reply = self.success(request).await;
        self.patience = self.setup.patience;
        let reply = describe(&reply?);
        timeout(limit.0, payment.reach(Stage::Complete)).await.ok();
        if let Some(shortfall) = payment.shortfall() {
            return Err(format!("{reply}; but within {limit} it {shortfall}"));
        }
        let written = payment.snapshot();
        written.unreplaced_refusal.map_or(Ok(()), Err)?;
        let authorization =
            written.report.authorization.ok_or("it completed the payment with no authorization")?;
        let bytes: Hex =
            authorization.parse().map_err(|cause| format!("its authorization is not hex: {cause}"))?;
        tlv::parse(&bytes).map_err(|cause| format!("its authorization is broken TLV {cause}"))?;
        Ok(format!("{reply}; it wrote an authorization, and the payment is {}", written.state))
    }

    async fn identifies(&mut self, json: String, request: Header, piece: usize) -> Seen {
        self.send(&[json], piece).await?;
        self.id_in_reply_to(request).await
    }

    async fn id_in_reply_to(&mut self, request: Header) -> Seen {
        let reply = self.success(request).await?;
        let id: PoiId = reply
            .payload
            .poi_id
            .as_deref()
            .ok_or("the reply has no poi_id")?
            .parse()
            .map_err(|error| format!("{error}"))?;
        if let Some(role) = reply.payload.device_type.as_deref().filter(|role| !role.is_empty()) {
            self.role = role.parse().map_err(|error| format!("{error}"))?;
        }
        match self.id.get_or_insert_with(|| id.clone()) {
            first if *first == id => Ok(format!("{}, {} {id}", describe(&reply), self.role.noun())),
            first => Err(format!("the poi_id was {first}, and is now {id}")),
        }
    }

    async fn success(&mut self, request: Header) -> Result<Incoming, String> {
        let reply = self.next().await?;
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

    /// An alert will do, or an error in reply to a request that could be read.
    async fn refuses(&mut self, json: String, request: Option<Header>) -> Seen {
        self.send(&[json], usize::MAX).await?;
        let reply = self.next().await?;
        let is_error = request.is_some_and(|request| reply.header.mid == request.mid.reply())
            && reply.payload.status.code != 0;
        if !is_error && reply.header.mid != Mid::ALERT {
            return Err(describe(&reply));
        }
        self.catch_up()
            .await
            .inspect_err(|_| self.is_lost = true)
            .map_err(|seen| format!("{}; then to 1001, {seen}", describe(&reply)))?;
        Ok(describe(&reply))
    }

    /// Asks 1001, and passes over whatever comes before its reply.
    async fn catch_up(&mut self) -> Result<(), String> {
        let request = self.header(Mid::IDENTIFY);
        self.send(&[Request::Identify.json(request)], usize::MAX).await?;
        for _ in 0..10 {
            let Header { xid, mid } = self.next().await?.header;
            if mid == request.mid.reply() && xid.is_none_or(|xid| Some(xid) == request.xid) {
                return Ok(());
            }
        }
        Err("other messages kept coming".to_owned())
    }

    fn header(&mut self, mid: Mid) -> Header {
        self.last_xid += 1;
        Header { xid: Some(Xid(self.last_xid)), mid }
    }

    async fn send(&mut self, messages: &[String], piece: usize) -> Result<(), String> {
        self.link
            .send_in_pieces(messages, piece, Duration::from_millis(5))
            .await
            .map_err(|ending| ending.to_string())
    }

    async fn next(&mut self) -> Result<Incoming, String> {
        let message = async {
            loop {
                if let Received::Message(json) = self
                    .link
                    .receive()
                    .await
                    .inspect_err(|_| self.is_lost = true)
                    .map_err(|ending| ending.to_string())?
                {
                    return Ok::<_, String>(json);
                }
            }
        };
        let json = timeout(self.patience.0, message)
            .await
            .map_err(|_| format!("no answer within {}", self.patience))??;
        Incoming::parse(&json)
            .map_err(|cause| format!("{cause}, in {}", excerpt(&String::from_utf8_lossy(&json), 200)))
    }
}

fn describe(Incoming { header, payload }: &Incoming) -> String {
    let kind = if header.mid == Mid::ALERT { "an alert".to_owned() } else { header.mid.0.to_string() };
    let xid = header.xid.map_or_else(|| "no xid".to_owned(), |xid| format!("xid {}", xid.0));
    format!("{kind}, {xid}, {}", excerpt(&payload.status.to_string(), 200))
}
