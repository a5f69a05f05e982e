//! The signals that commands catch.

use std::{fs, future::pending};

use tokio::signal::unix::{Signal, SignalKind, signal};

use super::exit::{CommandError, Exit};

/// Ctrl-C and SIGTERM, which every command treats alike. Once they are caught, neither kills the
/// process.
pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
}

impl Signals {
    pub fn catch() -> Result<Self, CommandError> {
        Ok(Self {
            interrupt: catch(SignalKind::interrupt())?,
            terminate: catch(SignalKind::terminate())?,
        })
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
        }
    }
}

/// SIGHUP, unless `nohup` has told the process to ignore it.
pub struct HangUp(Option<Signal>);

impl HangUp {
    pub fn catch() -> Result<Self, CommandError> {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let ignored = status
            .lines()
            .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
        // The lowest bit of the mask is signal 1, which is SIGHUP.
        let is_ignored = ignored.is_some_and(|mask| mask & 1 == 1);
        if is_ignored {
            return Ok(Self(None));
        }
        let signal = catch(SignalKind::hangup())?;
        Ok(Self(Some(signal)))
    }

    pub async fn next(&mut self) {
        match &mut self.0 {
            Some(signal) => _ = signal.recv().await,
            None => pending().await,
        }
    }
}

fn catch(kind: SignalKind) -> Result<Signal, CommandError> {
    signal(kind).map_err(|cause| Exit::Usage.because(format!("cannot catch signals: {cause}")))
}
