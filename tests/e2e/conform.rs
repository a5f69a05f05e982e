//! `swittest conform`.

use crate::rig::*;

/// Starts it, and gives the addresses of `poi`, `probe` and `device_http`.
async fn conform(folder: &Folder, flags: &[&str]) -> (Process, [String; 3]) {
    let process = Process::start(
        folder
            .command(&["conform", "--patience"])
            .args(flags)
            .envs(Daemon::listen(["127.0.0.1:0"; 4])),
    );
    let line = process.stderr.line_with("Connect one device").await;
    let addresses: Vec<_> = line
        .split(' ')
        .filter_map(|word| Some(word.split_once('=')?.1.to_owned()))
        .collect();
    (process, addresses.try_into().unwrap())
}

fn findings(output: &Output) -> String {
    output
        .stdout
        .lines()
        .skip(2)
        .map(|line| line[..4].trim())
        .collect::<Vec<_>>()
        .join(" ")
}

#[tokio::test]
async fn the_simulator_keeps_every_rule_that_is_for_it() {
    for (flags, expected) in [
        (
            &[][..],
            "PASS PASS PASS PASS PASS PASS PASS PASS N/A PASS PASS PASS",
        ),
        (
            &["--websocket"],
            "PASS PASS N/A PASS PASS PASS PASS PASS N/A PASS PASS PASS",
        ),
        (
            &["--probe"],
            "PASS PASS PASS PASS PASS N/A N/A N/A N/A PASS PASS PASS",
        ),
    ] {
        let folder = Folder::new();
        let (mut conform, [poi, probe, device_http]) = conform(&folder, &["60s"]).await;
        let _sim = Process::start(folder.command(&["sim"]).args(flags).envs(Daemon::listen([
            &poi,
            &device_http,
            &poi,
            &probe,
        ])));
        assert_eq!(findings(&conform.end().await.exits(0)), expected);
    }
}

#[tokio::test]
async fn a_careless_device_is_told_each_rule_that_it_breaks_with_what_was_seen() {
    let (mut conform, [poi, ..]) = conform(&Folder::with_example("").await, &["2s"]).await;
    let mut device = Device::connect(&poi).await;
    // It keeps 16 bits of an xid, agrees to everything, and stops for good at a request without an
    // xid.
    while let Some(mut request) = device.next().await {
        let Some(xid) = request["header"]["xid"].as_u64() else {
            break;
        };
        request["header"]["xid"] = json!(xid % 65536);
        device
            .answer(&request, json!({"status": {"code": 0}, "poi_id": "till"}))
            .await;
    }
    let output = conform.end().await.exits(1);
    insta::assert_snapshot!(output.stdout.split_once("\n\n").unwrap().1);
}

#[tokio::test]
async fn with_a_reader_a_terminal_also_pays_online() {
    for (fault, line) in [
        (
            &[][..],
            "the issuer found its ARQC valid, and the card its ARPC",
        ),
        (
            &["--fault", "drops-arpc"],
            "the card did not get the issuer's ARPC",
        ),
        (
            &["--fault", "omits-unpredictable-number"],
            "its authorization lacks 9F37",
        ),
    ] {
        let folder = Folder::new();
        let (mut conform, [poi, ..]) = conform(&folder, &["60s", "--listen", "127.0.0.1:0"]).await;
        let place = conform.stderr.line_with("reach its cards at").await;
        let card = place.rsplit(' ').next().unwrap();
        let mut command = tokio::process::Command::new(kernel::emv_poi());
        let _poi = Process::start(
            command
                .args(["--poi-id", POI, "--daemon", &poi, "--card", card])
                .args(fault),
        );
        let output = conform.end().await.exits(i32::from(!fault.is_empty()));
        assert_has(&output.stdout, line);
    }
}
