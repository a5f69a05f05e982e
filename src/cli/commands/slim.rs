//! `swittest slim`: the SLIM server that FitNesse launches.

use std::{io, net::Ipv4Addr, time::Duration};

use clap::Args;
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    time::timeout,
};

use crate::{
    cli::{
        client::{DaemonArgs, relay::Relay},
        exit::{CommandResult, Exit},
        render::output::note,
    },
    fitnesse::{Protocol, WikiReply, slim, slim::codec},
};

/// The port number by which FitNesse asks for standard input and output.
const STDIO_PORT: u16 = 1;
const CONNECT_WAIT: Duration = Duration::from_secs(60);

#[derive(Args)]
pub struct SlimCommand {
    /// Print the port and the run's ID, on standard error
    #[arg(short, long)]
    verbose: bool,
    /// The loopback port to listen on, or 1 for standard input and output; FitNesse appends it
    /// itself
    port: u16,
    #[command(flatten)]
    daemon: DaemonArgs,
}

impl SlimCommand {
    pub async fn execute(self) -> CommandResult {
        let relayed = if self.port == STDIO_PORT {
            self.relay_session(tokio::io::stdin(), tokio::io::stdout())
                .await
        } else {
            let accepted = self.accept().await;
            let (from, to) = accepted
                .map_err(|cause| Exit::Usage.because(format!("on port {}: {cause}", self.port)))?
                .into_split();
            self.relay_session(from, to).await
        };
        match relayed {
            Ok(()) => Ok(Exit::Done),
            Err(cause) => {
                Err(Exit::Fail.because(format!("the session with FitNesse broke: {cause}")))
            }
        }
    }

    async fn accept(&self) -> io::Result<TcpStream> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)).await?;
        if self.verbose {
            note(format_args!("listening on {}", listener.local_addr()?));
        }
        let (stream, _) = timeout(CONNECT_WAIT, listener.accept())
            .await
            .map_err(|_| io::Error::other("FitNesse did not connect"))??;
        stream.set_nodelay(true)?;
        Ok(stream)
    }

    async fn relay_session(
        self,
        from: impl AsyncRead + Unpin,
        mut to: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let mut write = async |text: &str| {
            to.write_all(text.as_bytes()).await?;
            to.flush().await
        };
        write(codec::GREETING).await?;
        let mut from = BufReader::new(from);
        let mut relay = Relay::open(self.daemon, Protocol::Slim).await;
        if let Some(run) = relay.run.filter(|_| self.verbose) {
            note(format_args!("run {run}"));
        }
        while let Some(message) = codec::read(&mut from).await? {
            let instructions = slim::split(&message)
                .ok_or_else(|| io::Error::other("a message is not a list of instructions"))?;
            relay.send(&message).await;
            // When the launcher leaves, the daemon starts no further payment.
            let reply = tokio::select! {
                reply = relay.receive() => reply,
                cause = codec::closed(&mut from) => return Err(cause),
            };
            let results = match reply {
                Ok(WikiReply::Results { message }) => message,
                Ok(_) => slim::refuse_all(&instructions, "the daemon answered out of turn"),
                Err(why) => slim::refuse_all(&instructions, &why),
            };
            write(&codec::message(&results)).await?;
        }
        relay.finish().await;
        Ok(())
    }
}
