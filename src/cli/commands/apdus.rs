//! `swittest apdus`.

use std::{fs, io, path::PathBuf};

use clap::Args;

use crate::{
    cli::{
        exit::{CommandResult, Exit},
        render::{exchanges::print_exchanges, output::warn},
    },
    emv::{
        MaskedExchange, Masker, Masking,
        apdu::{Exchange, MAX_EXCHANGES, read_log},
    },
};

#[derive(Args)]
pub struct ApdusCommand {
    /// A log with lines marked >> and <<, => and <=, send: and resp:, or req: and res:; `-` reads standard input
    file: PathBuf,
}

impl ApdusCommand {
    pub fn execute(self) -> CommandResult {
        let text = if self.file.as_os_str() == "-" {
            io::read_to_string(io::stdin())
        } else {
            fs::read_to_string(&self.file)
        };
        let text = text
            .map_err(|cause| Exit::Usage.because(format!("cannot read {}: {cause}", self.file.display())))?;
        let trace = read_log(&text).map_err(|cause| Exit::Fail.because(cause))?;
        let exchanges = trace.read();
        let masker = Masker::new(Masking::PinsOnly, None, exchanges.iter().flat_map(Exchange::lists));
        print_exchanges(&MaskedExchange::read_all(&Vec::from_iter(
            exchanges.iter().map(|one| masker.mask_exchange(one)),
        )));
        if trace.is_cut {
            warn(&format!(
                "the rest of the log is not shown: the limit is {MAX_EXCHANGES} exchanges or 256 KiB"
            ));
        }
        Ok(Exit::Done)
    }
}
