//! A terminal with no adapter, around the `emv` crate. It has its own settings and its own clock, and
//! makes one payment each time that it is started. It stands for a release build, which `swittest poi`
//! drives from outside.

#![allow(
    dead_code,
    reason = "it uses the kernel's part of the example POI, and none of its adapter"
)]

#[path = "../adapter/mod.rs"]
mod adapter;
#[path = "../emv-poi/config.rs"]
mod config;
#[path = "../emv-poi/faults.rs"]
mod faults;
#[path = "../emv-poi/kernel.rs"]
mod kernel;
#[path = "../emv-poi/reader.rs"]
mod reader;

use std::{cell::Cell, collections::BTreeMap, fs, path::PathBuf};

use clap::Parser;
use reqwest::blocking::Client;
use serde::{Deserialize, Serialize};

use adapter::{
    config::{Capk, CapkList, PoiConfig},
    error::Result,
    switcloud::{Outcome, plain_http},
};
use kernel::Surroundings;
use reader::Reader;

#[derive(Parser)]
struct Sale {
    /// In minor units
    amount: u64,
    #[arg(long, default_value_t = 0)]
    cashback: u64,
    #[arg(long, default_value_t = 978)]
    currency: u16,
    #[arg(long = "type", default_value = "00")]
    kind: String,
    /// The address of the card reader
    #[arg(long, default_value = "127.0.0.1:7200")]
    reader: String,
    /// The URL of the acquirer's host
    #[arg(long)]
    host: Option<String>,
    /// A JSON file with the certification authorities' keys under `capks`
    #[arg(long)]
    keys: Option<PathBuf>,
}

#[derive(Deserialize)]
struct KeyFile {
    capks: BTreeMap<String, Capk>,
}

#[derive(Serialize)]
struct HostRequest<'a> {
    icc_data: &'a str,
}

#[derive(Deserialize)]
struct HostAnswer {
    response_code: String,
    icc_data: String,
}

fn main() -> Result<()> {
    let sale = Sale::parse();
    let mut settings: PoiConfig = serde_json::from_str(include_str!("settings.json"))?;
    if let Some(path) = &sale.keys {
        let file: KeyFile = serde_json::from_str(&fs::read_to_string(path)?)?;
        let capks = file.capks.into_values().collect();
        settings.capk_list = Some(CapkList { capks });
    }
    let http = plain_http()?;
    let is_approved_online = Cell::new(false);
    let ask_issuer = |icc_data: String| {
        let answer = sale.send(&http, "authorization", &icc_data);
        let answer = answer.and_then(|answer| answer.json::<HostAnswer>().ok());
        is_approved_online.set(answer.as_ref().is_some_and(|one| one.response_code == "00"));
        Ok(answer.map(|one| format!("8A02{}{}", hex::encode(one.response_code), one.icc_data)))
    };
    let surroundings = Surroundings {
        reader: Reader::power_on(&sale.reader, None)?,
        cardholder: Default::default(),
        usual_pin: "1234",
        ask_issuer: &ask_issuer,
        fault: None,
    };
    let ended = kernel::pay(settings.setup(&sale.transaction_data())?, surroundings)?;
    if is_approved_online.get() && ended.outcome != Outcome::Approved {
        sale.send(&http, "reversal", &ended.data);
    }
    match ended.outcome {
        Outcome::Approved => println!("APPROVED"),
        Outcome::Declined => println!("DECLINED"),
        _ => println!("NOT ACCEPTED"),
    }
    Ok(())
}

impl Sale {
    fn transaction_data(&self) -> String {
        let clock = jiff::ZonedDateTime::now()
            .strftime("9A03%y%m%d9F2103%H%M%S")
            .to_string();
        format!(
            "9F0206{:012}9F0306{:012}5F2A02{:04}5F3601029C01{}{clock}",
            self.amount, self.cashback, self.currency, self.kind
        )
    }

    /// Returns `None` if the host cannot be reached.
    fn send(
        &self,
        http: &Client,
        route: &str,
        icc_data: &str,
    ) -> Option<reqwest::blocking::Response> {
        let request = http.post(format!("{}/{route}", self.host.as_ref()?));
        request
            .json(&HostRequest { icc_data })
            .send()
            .ok()?
            .error_for_status()
            .ok()
    }
}
