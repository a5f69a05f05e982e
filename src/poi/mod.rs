//! `swittest poi`: an adapter that stands outside a terminal. A command or a person makes each
//! payment, and the lab's host simulator passes on what the terminal asks its acquirer.

mod command;
mod host;
mod online;
mod order;
mod person;

use std::time::Duration;

use tokio::time::timeout;

pub use command::PaymentCommand;
pub use host::HostListener;
pub use person::Person;

use crate::{
    device::{
        Backend, FORMAT_ERROR, INTERNAL_ERROR, PaymentWrite, RUNTIME_ERROR, Reaction, Responder,
        error,
    },
    model::{Credentials, PaymentState, Reporter, Status},
    protocol::{Answer, DeviceFeatures, StartPayment},
};
use online::OnlinePayment;
use order::PaymentOrder;

/// Who makes the terminal start a payment, and says what it showed.
pub enum Operator {
    Command(PaymentCommand),
    Person(Person),
}

pub struct PoiSettings {
    /// The name of the configuration that the terminal always has.
    pub fixed_config: Option<String>,
    /// Whether the operator does what a test's `cardholder` says.
    pub plays_cardholder: bool,
    /// How long the host may take after the operator is done.
    pub host_wait: Duration,
}

pub struct OutsidePoi {
    operator: Operator,
    host: Option<HostListener>,
    settings: PoiSettings,
    http: reqwest::Client,
    backend: Option<Backend>,
}

impl OutsidePoi {
    pub fn new(
        operator: Operator,
        host: Option<HostListener>,
        settings: PoiSettings,
        http: reqwest::Client,
    ) -> Self {
        Self {
            operator,
            host,
            settings,
            http,
            backend: None,
        }
    }

    async fn pay(&mut self, start: StartPayment) -> Result<Answer, Status> {
        let no_credentials = || error(INTERNAL_ERROR, "no credentials yet");
        let backend = self.backend.as_mut().ok_or_else(no_credentials)?;
        let no_id = || error(FORMAT_ERROR, "there is no payment_id");
        let payment = backend
            .fetch(start.payment_id.as_ref().ok_or_else(no_id)?)
            .await?;
        let order = PaymentOrder::new(&payment, &start);
        let operating = self.operator.operate_within(&order, start.time_limit_ms);

        let mut answer = Answer::default();
        let mut result = match &mut self.host {
            None => operating.await?,
            Some(host) => {
                let mut online = OnlinePayment::open(host, backend, &payment, &start);
                let operated = online.serve_during(operating).await;
                let ended = online.close(self.settings.host_wait).await;
                let seen = ended.map_err(|why| error(Status::HOST_ERROR, why))?;
                answer.reversal = Some(seen.has_reversal);
                let mut result = operated?;
                if seen.has_authorization {
                    result.authorization = None;
                }
                result
            }
        };
        result.state = Some(PaymentState::Completed);
        backend.write(&payment, &result).await?;
        Ok(answer)
    }
}

impl Operator {
    /// The daemon has given the payment up when its time is over.
    async fn operate_within(
        &mut self,
        order: &PaymentOrder<'_>,
        limit_ms: Option<u64>,
    ) -> Result<PaymentWrite, Status> {
        let operating = async {
            match self {
                Self::Command(command) => command.run(order).await,
                Self::Person(person) => person.ask(order).await,
            }
        };
        let limit = limit_ms.map_or(Duration::MAX, Duration::from_millis);
        let too_late = |_| Err("the payment's time is over, and there is no result".to_owned());
        let operated = timeout(limit, operating).await.unwrap_or_else(too_late);
        operated.map_err(|why| error(RUNTIME_ERROR, why))
    }
}

impl Responder for OutsidePoi {
    fn features(&self) -> DeviceFeatures {
        DeviceFeatures {
            plays_cardholder: self.settings.plays_cardholder,
            reporter: Some(match self.operator {
                Operator::Command(_) => Reporter::Command,
                Operator::Person(_) => Reporter::Person,
            }),
            has_host: self.host.is_some(),
            fixed_config: self.settings.fixed_config.clone(),
            ..DeviceFeatures::default()
        }
    }

    async fn log_in(&mut self, credentials: Credentials) -> Result<(), Status> {
        self.backend = None;
        self.backend = Some(Backend::log_in(self.http.clone(), credentials).await?);
        Ok(())
    }

    async fn start_payment(&mut self, request: StartPayment) -> Reaction {
        let answer = self.pay(request).await.unwrap_or_else(Answer::from);
        Reaction::Reply(Box::new(answer))
    }
}
