//! `swittest apdus`.

use std::{fs, io, path::PathBuf};

use clap::Args;

use crate::{
    cli::{
        exit::{CommandResult, Exit},
        render::{exchanges::print_trace, output::warn},
    },
    emv::{
        MaskedExchange, Masker, Masking,
        apdu::{TraceSource, read_log},
    },
};

#[derive(Args)]
pub struct ApdusCommand {
    /// A log with lines marked >> and <<, => and <=, send: and resp:, or req: and res:; `-` reads
    /// standard input
    file: PathBuf,
    /// Show PANs, names and tracks in full; a PIN is never shown
    #[arg(long)]
    keep_card_data: bool,
}

impl ApdusCommand {
    pub fn execute(self) -> CommandResult {
        let text = if self.file.as_os_str() == "-" {
            io::read_to_string(io::stdin())
        } else {
            fs::read_to_string(&self.file)
        };
        let text = text.map_err(|cause| {
            Exit::Usage.because(format!("cannot read {}: {cause}", self.file.display()))
        })?;
        let trace = read_log(&text)
            .map_err(|cause| Exit::Fail.because(cause))?
            .read(TraceSource::Terminal);
        let masking = if self.keep_card_data {
            Masking::PinsOnly
        } else {
            Masking::Full
        };
        let masked = Masker::new(masking, None, trace.lists()).mask_trace(&trace);
        print_trace(&MaskedExchange::read_all(&masked, trace.source, trace.gap));
        if let Some(gap) = trace.gap {
            warn(&format!("what is shown {gap}"));
        }
        Ok(Exit::Done)
    }
}
