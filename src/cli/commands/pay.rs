//! `swittest pay`: one payment, with no expectations.

use std::path::Path;

use clap::Args;

use crate::{
    cli::{
        client::{Client, DaemonArgs},
        exit::{CommandError, CommandResult},
        flags::{BenchArgs, ScopeArgs},
        follow,
        follow::{OnSignal, Verbosity},
        render::{
            evidence,
            output::{print, print_json},
            verdicts,
        },
        signals::Signals,
    },
    emv::{Amount, Currency},
    model::{BarePayment, Card, CardInfo, PaymentId, RunRequest, Test, TestPayment},
    suite,
    suite::ScopeFallback,
    text::{printable, same_name},
};

const NAME: &str = "pay";

#[derive(Args)]
pub struct PayCommand {
    #[arg(long, default_value = "5.00")]
    amount: Amount,
    /// An ISO 4217 code or number [default: EUR]
    #[arg(long)]
    currency: Option<Currency>,
    /// Start a payment that was made in your own Switcloud
    #[arg(long, value_name = "ID", conflicts_with_all = ["amount", "currency", "ScopeArgs"])]
    payment_id: Option<String>,
    /// A software card's name or file; any other text is passed on for the probe or the POI to
    /// present
    #[arg(long, value_name = "CARD")]
    card: Option<String>,
    #[command(flatten)]
    scopes: ScopeArgs,
    #[command(flatten)]
    bench: BenchArgs,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    daemon: DaemonArgs,
}

impl PayCommand {
    pub async fn execute(self) -> CommandResult {
        let client = self.daemon.client()?;
        let request = RunRequest {
            name: Some(NAME.to_owned()),
            ..RunRequest::default()
        };
        let mut request = self.bench.apply_to(request, &client).await?;
        if let Some(id) = self.payment_id {
            request.payments = Some(vec![BarePayment {
                payment_id: Some(PaymentId(id)),
                vcard_data: self.card,
                status_code: None,
            }]);
        } else {
            let card = match &self.card {
                Some(text) => software_card(text, &client).await?,
                None => None,
            };
            let vcard = match self.card {
                Some(text) if card.is_none() => vec![text],
                _ => Vec::new(),
            };
            request.tests = Some(vec![Test {
                name: Some(NAME.to_owned()),
                poi_config: Some(self.scopes.name_in(&mut request)?),
                vcard,
                card: card.map(Into::into),
                payments: vec![TestPayment {
                    amount: Some(self.amount),
                    currency: self.currency,
                    ..TestPayment::default()
                }],
                ..Test::default()
            }]);
        }
        let mut signals = Signals::catch()?;
        let run = client.submit(&request).await?;
        let run = follow::to_end(
            &client,
            run,
            Verbosity::NotesOnly,
            &mut signals,
            OnSignal::Cancel,
            |_| {},
        )
        .await?;
        let result = client.test(run.id, 0).await?.result;
        if self.json {
            print_json(&result);
        } else {
            for payment in &result.payments {
                evidence::print_payment(payment);
            }
            // A PASS is not shown: nothing was expected, so it would say nothing about the outcome.
            if let Some((verdict, reason)) = result.verdict.zip(result.reason) {
                print(format_args!(
                    "{}: {}",
                    verdicts::coloured(verdict),
                    printable(&reason.to_string())
                ));
            }
        }
        follow::exit_of(&run)
    }
}

/// Returns the card in this file or of this name, or `None` if the text is neither.
async fn software_card(text: &str, client: &Client) -> Result<Option<Card>, CommandError> {
    if suite::is_document(Path::new(text)) {
        let card = suite::read_card(Path::new(text), &ScopeFallback::Daemon)?;
        return Ok(Some(card));
    }
    let known: Vec<CardInfo> = client.all(&["cards"], &[]).await?;
    Ok(known
        .iter()
        .find(|card| same_name(&card.name, text))
        .map(|card| Card::named(&card.name)))
}
