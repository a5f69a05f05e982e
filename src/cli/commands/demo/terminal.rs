//! The demo's benches for a terminal that is a program on this machine.

use std::{
    ffi::OsString,
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use tokio::{
    net::TcpListener,
    process::{Child, Command},
    task::JoinSet,
    time::sleep,
};

use crate::{
    cli::{
        client::Client,
        exit::{CommandError, Exit},
    },
    device::{self, Target},
    model::{BenchInfo, PoiId, Role},
    probe::{DEFAULT_MAX_PAUSE, Probe, Reader},
};

const POLL: Duration = Duration::from_millis(20);

/// Starts a probe and the terminal's command for each ID, and waits until all have connected. That
/// may take long, as the command may have to be compiled. Dropping the tasks ends the commands.
pub async fn start_benches(
    command: &[OsString],
    ids: &[PoiId],
    target: &Target,
    client: &Client,
) -> Result<JoinSet<CommandError>, CommandError> {
    let mut benches = JoinSet::new();
    for id in ids {
        let failed =
            |cause| Exit::Usage.because(format!("cannot start {}: {cause}", command[0].display()));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .await
            .map_err(failed)?;
        let daemon = SocketAddr::from((Ipv4Addr::LOCALHOST, target.port(Role::Poi)));
        let card = listener.local_addr().map_err(failed)?;
        let terminal = Command::new(&command[0])
            .args(&command[1..])
            .env("POI_ID", id.as_str())
            .env("POI_DAEMON", daemon.to_string())
            .env("POI_CARD", card.to_string())
            .kill_on_drop(true)
            .spawn()
            .map_err(failed)?;
        benches.spawn(run_bench(terminal, listener, id.clone(), target.clone()));
    }
    loop {
        let known: Vec<BenchInfo> = client.all(&["benches"], &[]).await?;
        let paired = known
            .iter()
            .filter(|bench| bench.poi.is_some() && bench.probe.is_some());
        if paired.count() == ids.len() {
            return Ok(benches);
        }
        tokio::select! {
            Some(Ok(error)) = benches.join_next() => return Err(error),
            () = sleep(POLL) => {}
        }
    }
}

/// Plays cards to the terminal until its command ends, and says how it ended.
async fn run_bench(
    mut terminal: Child,
    listener: TcpListener,
    id: PoiId,
    target: Target,
) -> CommandError {
    let probe = Probe::new(Reader::listening(listener), DEFAULT_MAX_PAUSE.0);
    let probe = device::stay_connected(probe, Role::Probe, &id, &target, None);
    let ended = tokio::select! {
        () = probe => unreachable!("a device reconnects for ever"),
        ended = terminal.wait() => ended,
    };
    let how = match ended {
        Ok(status) => status.to_string(),
        Err(cause) => cause.to_string(),
    };
    Exit::Usage.because(format!(
        "the terminal's command ended before it had connected: {how}"
    ))
}
