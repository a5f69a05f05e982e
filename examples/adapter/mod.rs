//! What both example POIs need to talk to swittest. It is a model for your own adapter, and shares no
//! code with the daemon.
//!
//! This file speaks the device protocol. `switcloud` fetches the payment and writes the result,
//! `config` has the configuration's form, and `probe` reaches the card.

#![allow(dead_code, reason = "each POI uses only some fields and routes")]

pub mod cardholder;
pub mod config;
pub mod error;
pub mod probe;
pub mod switcloud;

use std::{
    io::{Read, Write},
    net::TcpStream,
    thread::sleep,
    time::Duration,
};

use cardholder::Cardholder;
use clap::Args;
use error::Result;
use serde::{Deserialize, Serialize};
use switcloud::{Credentials, Switcloud};

const MAGIC: &[u8; 8] = b"swittest";
const MAX_MESSAGE: u32 = 1 << 20;
const ALERT: u32 = 0;
const GET_ID: u32 = 1001;
const SET_CREDENTIALS: u32 = 1002;
const START_PAYMENT: u32 = 1003;

#[derive(Args)]
pub struct Addresses {
    #[arg(long, env = "POI_ID")]
    pub poi_id: String,
    /// The daemon's port for POIs
    #[arg(long, env = "POI_DAEMON", default_value = "127.0.0.1:7101")]
    pub daemon: String,
    /// The address at which `swittest probe` listens
    #[arg(long, env = "POI_CARD", default_value = "127.0.0.1:7200")]
    pub card: String,
}

/// The payload of message 1003.
#[derive(Deserialize)]
pub struct StartPayment {
    pub payment_id: String,
    pub authorization_response: Option<String>,
    pub cardholder: Option<Cardholder>,
}

#[derive(Serialize, Deserialize)]
struct Message<P> {
    header: Header,
    payload: Option<P>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Header {
    xid: Option<u32>,
    mid: u32,
}

#[derive(Serialize)]
struct Reply<'a> {
    status: Status,
    poi_id: &'a str,
    features: [&'a str; 1],
}

#[derive(Debug, Serialize, Deserialize)]
struct Status {
    code: u32,
    message: Option<String>,
}

/// Makes the payments that the daemon asks for, and connects again whenever it must.
pub fn run(addresses: &Addresses, pay: impl Fn(&Switcloud, &StartPayment) -> Result<()>) -> ! {
    let mut last_cause = String::new();
    loop {
        let Err(cause) = serve(addresses, &pay);
        if cause.to_string() != last_cause {
            eprintln!(
                "not connected to {}, and trying again: {cause}",
                addresses.daemon
            );
            last_cause = cause.to_string();
        }
        sleep(Duration::from_millis(250));
    }
}

/// Answers the daemon's requests, one at a time.
fn serve(
    addresses: &Addresses,
    pay: &impl Fn(&Switcloud, &StartPayment) -> Result<()>,
) -> Result<std::convert::Infallible> {
    let mut daemon = TcpStream::connect(&addresses.daemon)?;
    daemon.set_nodelay(true)?;
    let mut switcloud = None;
    loop {
        let json = receive(&mut daemon)?;
        let header = match serde_json::from_slice::<Message<serde::de::IgnoredAny>>(&json) {
            Ok(message) => message.header,
            Err(cause) => {
                let alert = Header {
                    xid: None,
                    mid: ALERT,
                };
                reply(&mut daemon, alert, Err(cause.into()), addresses)?;
                continue;
            }
        };
        let outcome = match (header.mid, &switcloud) {
            (ALERT, _) => return Err(String::from_utf8_lossy(&json).into()),
            (GET_ID, _) => Ok(()),
            (SET_CREDENTIALS, _) => payload::<Credentials>(&json)
                .and_then(Switcloud::log_in)
                .map(|new| switcloud = Some(new)),
            (START_PAYMENT, Some(switcloud)) => {
                payload(&json).and_then(|start| pay(switcloud, &start))
            }
            (mid, _) => Err(format!("message {mid} is not expected").into()),
        };
        let header = Header {
            mid: header.mid + 1000,
            ..header
        };
        reply(&mut daemon, header, outcome, addresses)?;
    }
}

fn reply(
    daemon: &mut TcpStream,
    header: Header,
    outcome: Result<()>,
    addresses: &Addresses,
) -> Result<()> {
    let status = Status {
        code: u32::from(outcome.is_err()),
        message: outcome.err().map(|cause| cause.to_string()),
    };
    let payload = Some(Reply {
        status,
        poi_id: &addresses.poi_id,
        features: ["cardholder"],
    });
    send(daemon, &serde_json::to_vec(&Message { header, payload })?)
}

fn send(daemon: &mut TcpStream, json: &[u8]) -> Result<()> {
    let length = u32::try_from(json.len())?.to_be_bytes();
    let frame = [MAGIC, &length[..], json].concat();
    Ok(daemon.write_all(&frame)?)
}

fn receive(daemon: &mut TcpStream) -> Result<Vec<u8>> {
    let mut magic = [0; 8];
    let mut length = [0; 4];
    daemon.read_exact(&mut magic)?;
    daemon.read_exact(&mut length)?;
    let length = u32::from_be_bytes(length);
    if magic != *MAGIC || length > MAX_MESSAGE {
        return Err("that is not a frame of swittest".into());
    }
    let mut json = vec![0; length as usize];
    daemon.read_exact(&mut json)?;
    Ok(json)
}

fn payload<P: serde::de::DeserializeOwned>(json: &[u8]) -> Result<P> {
    Ok(serde_json::from_slice::<Message<P>>(json)?
        .payload
        .ok_or("the message has no payload")?)
}
