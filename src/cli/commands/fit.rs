//! `swittest fit`: the FitServer that FitNesse launches.

use std::{io, time::Duration};

use clap::Args;
use tokio::{
    io::AsyncWriteExt,
    net::{TcpStream, tcp::OwnedWriteHalf},
    time::timeout,
};

use crate::{
    cli::{
        client::{DaemonArgs, relay::Relay},
        exit::{CommandResult, Exit},
        render::output::print,
    },
    fitnesse::{
        Protocol, WikiReply, fit,
        fit::{CellCounts, IncomingPages, codec},
    },
    text::printable,
};

/// The greeting needs a time limit, because FitNesse never answers a wrong ticket.
const STATUS_WAIT: Duration = Duration::from_secs(10);

#[derive(Args)]
#[command(
    after_help = "The exit code is the number of wrong cells and exceptions, up to 255; 255 too \
        if FitNesse is lost."
)]
pub struct FitCommand {
    /// Print the run's ID, and each page's counts
    #[arg(short, long)]
    verbose: bool,
    /// Where FitNesse listens; FitNesse appends the host, the port and the ticket itself
    host: String,
    port: u16,
    ticket: u32,
    #[command(flatten)]
    daemon: DaemonArgs,
}

impl FitCommand {
    pub async fn execute(self) -> CommandResult {
        let peer = format!("FitNesse at {}:{}", self.host, self.port);
        let failed = |cause: io::Error| {
            let cause = if cause.kind() == io::ErrorKind::UnexpectedEof {
                "it closed the connection".to_owned()
            } else {
                cause.to_string()
            };
            Exit::FitErrors(u8::MAX).because(format!("{peer}: {}", printable(&cause)))
        };
        let no_status = |_| {
            failed(io::Error::other(format!(
                "no answer to ticket {} within 10s",
                self.ticket
            )))
        };
        let stream = timeout(STATUS_WAIT, self.connect_to_fitnesse())
            .await
            .map_err(no_status)?
            .map_err(failed)?;
        let relay = Relay::open(self.daemon, Protocol::Fit).await;
        let (incoming, stream) = stream.into_split();
        let launcher = FitLauncher {
            pages: IncomingPages::new(incoming),
            stream,
            relay,
            verbose: self.verbose,
        };
        let total = launcher.relay_session().await.map_err(failed)?;
        Ok(Exit::FitErrors(total.exit_code()))
    }

    async fn connect_to_fitnesse(&self) -> io::Result<TcpStream> {
        let mut stream = TcpStream::connect((self.host.as_str(), self.port)).await?;
        stream.set_nodelay(true)?;
        stream
            .write_all(codec::greeting(self.ticket).as_bytes())
            .await?;
        match &codec::read(&mut stream).await?[..] {
            [] => Ok(stream),
            refusal => Err(io::Error::other(String::from_utf8_lossy(refusal))),
        }
    }
}

struct FitLauncher {
    pages: IncomingPages,
    stream: OwnedWriteHalf,
    relay: Relay,
    verbose: bool,
}

impl FitLauncher {
    async fn relay_session(mut self) -> io::Result<CellCounts> {
        if let Some(run) = self.relay.run.filter(|_| self.verbose) {
            print(format_args!("run {run}"));
        }
        let mut total = CellCounts::default();
        loop {
            let page = self.pages.next().await?;
            if page.is_empty() {
                self.relay.finish().await;
                return Ok(total);
            }
            let counts = self.answer(page).await?;
            self.stream.write_all(counts.encode().as_bytes()).await?;
            if self.verbose {
                print(format_args!(
                    "page: {} right, {} wrong, {} exceptions",
                    counts.right, counts.wrong, counts.exceptions
                ));
            }
            total.add(counts);
        }
    }

    /// Forwards the daemon's answer to a page. If there is none, it sends an exception, because
    /// FitNesse would count an empty answer as a pass.
    async fn answer(&mut self, page: Vec<u8>) -> io::Result<CellCounts> {
        let page = String::from_utf8(page);
        let mut counts = CellCounts::default();
        let mut has_begun = false;
        let why = match &page {
            Err(cause) => format!("the page is not UTF-8: {cause}"),
            Ok(page) => {
                self.relay.send(page).await;
                loop {
                    // When the launcher leaves, the daemon starts no further payment.
                    let reply = tokio::select! {
                        reply = self.relay.receive() => reply,
                        cause = self.pages.closed() => return Err(cause),
                    };
                    match reply {
                        Ok(WikiReply::Chunk { html, counts: more }) => {
                            self.stream
                                .write_all(codec::chunk(&html).as_bytes())
                                .await?;
                            counts.add(more);
                            has_begun = true;
                        }
                        Ok(_) => return Ok(counts),
                        Err(why) => break why,
                    }
                }
            }
        };
        let (table, exception) = fit::error_table(&why);
        let untouched = page.ok().filter(|_| !has_begun).unwrap_or_default();
        self.stream
            .write_all(codec::chunk(&(table + &untouched)).as_bytes())
            .await?;
        counts.add(exception);
        Ok(counts)
    }
}
