//! A POI around the `emv` crate, a contact kernel that was not written for swittest. It is a model
//! for your own adapter, and shares no code with the daemon.
//!
//! This file speaks the device protocol. `switcloud` fetches the payment and writes the result,
//! `config` sets the kernel up, `reader` reaches the card, and `payment` drives the kernel.

mod config;
mod faults;
mod payment;
mod reader;
mod switcloud;

use std::{
    error::Error,
    io::{Read, Write},
    net::TcpStream,
    thread::sleep,
    time::Duration,
};

use clap::Parser;
use serde::{Deserialize, Serialize};
use switcloud::{Credentials, Switcloud};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const MAGIC: &[u8; 8] = b"swittest";
const MAX_MESSAGE: u32 = 1 << 20;
const ALERT: u32 = 0;
const GET_ID: u32 = 1001;
const SET_CREDENTIALS: u32 = 1002;
const START_PAYMENT: u32 = 1003;

#[derive(Parser)]
struct Options {
    #[arg(long, env = "POI_ID")]
    poi_id: String,
    /// The daemon's port for POIs
    #[arg(long, env = "POI_DAEMON", default_value = "127.0.0.1:7101")]
    daemon: String,
    /// The address at which `swittest probe` listens
    #[arg(long, env = "POI_CARD", default_value = "127.0.0.1:7200")]
    card: String,
    /// What the cardholder enters when asked for a PIN
    #[arg(long, default_value = "1234")]
    pin: String,
    /// Behave wrongly in this way, to see whether a suite notices
    #[arg(long, value_enum)]
    fault: Option<faults::Fault>,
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

#[derive(Deserialize)]
struct StartPayment {
    payment_id: String,
    authorization_response: Option<String>,
}

#[derive(Serialize)]
struct Reply<'a> {
    status: Status,
    poi_id: &'a str,
}

#[derive(Debug, Serialize, Deserialize)]
struct Status {
    code: u32,
    message: Option<String>,
}

fn main() {
    let (options, mut last_cause) = (Options::parse(), String::new());
    loop {
        let Err(cause) = serve(&options);
        if cause.to_string() != last_cause {
            eprintln!(
                "not connected to {}, and trying again: {cause}",
                options.daemon
            );
            last_cause = cause.to_string();
        }
        sleep(Duration::from_millis(250));
    }
}

/// Answers the daemon's requests, one at a time.
fn serve(options: &Options) -> Result<std::convert::Infallible> {
    let mut daemon = TcpStream::connect(&options.daemon)?;
    daemon.set_nodelay(true)?;
    let mut switcloud = None;
    loop {
        let json = receive(&mut daemon)?;
        let Message::<serde::de::IgnoredAny> { header, .. } = serde_json::from_slice(&json)?;
        let outcome = match (header.mid, &switcloud) {
            (ALERT, _) => return Err(String::from_utf8_lossy(&json).into()),
            (GET_ID, _) => Ok(()),
            (SET_CREDENTIALS, _) => payload::<Credentials>(&json)
                .and_then(Switcloud::log_in)
                .map(|new| switcloud = Some(new)),
            (START_PAYMENT, Some(switcloud)) => {
                payload(&json).and_then(|start| payment::make(options, switcloud, &start))
            }
            (mid, _) => Err(format!("message {mid} is not expected").into()),
        };
        let status = Status {
            code: u32::from(outcome.is_err()),
            message: outcome.err().map(|cause| cause.to_string()),
        };
        let header = Header {
            mid: header.mid + 1000,
            ..header
        };
        let json = serde_json::to_vec(&Message {
            header,
            payload: Some(Reply {
                status,
                poi_id: &options.poi_id,
            }),
        })?;
        daemon
            .write_all(&[MAGIC, &u32::try_from(json.len())?.to_be_bytes()[..], &json].concat())?;
    }
}

fn receive(daemon: &mut TcpStream) -> Result<Vec<u8>> {
    let (mut magic, mut length) = ([0; 8], [0; 4]);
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
