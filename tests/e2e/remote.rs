//! A remote Switcloud.

use crate::rig::{
    cloud::{Cloud, Fault},
    *,
};

fn in_shop() -> Value {
    with(
        expects_approval(),
        "poi_config",
        json!({"emv_config": "shop"}),
    )
}

async fn until_nothing_is_left(cloud: &Cloud) {
    until_true("the clean-up", async || cloud.configuration() == 0).await;
}

async fn leaves_nothing_after_a_run_a_cancel_or_a_crash(
    cloud: &Cloud,
    daemon: Daemon,
    test: Value,
    objects: usize,
) {
    cloud.books().calls_per_token = Some(25);
    let mut sim = daemon.sim(&[]).await;
    let submitted = daemon.submit(json!({"tests": vec![&test; 20]})).await;
    assert_eq!(daemon.verdicts(&submitted).await, ["PASS"; 20]);
    until_nothing_is_left(cloud).await;
    assert!(cloud.count("DELETE") >= objects);
    assert!(cloud.count("POST /auth/token") > 4);
    sim.child.kill().await.unwrap();

    let mut poi = Device::poi(&daemon).await;
    let run = daemon.submit(json!({"tests": [&test, &test]})).await;
    let switcloud = poi.log_in().await;
    assert_eq!(switcloud.credentials["client_id"], "machine");
    let request = poi.expect(1003).await;
    assert_eq!(cloud.configuration(), objects);
    daemon.cancel(&run).await;
    poi.reply(&request, 1).await;
    until_nothing_is_left(cloud).await;

    daemon.submit(json!({"tests": [test]})).await;
    poi.identify(POI).await;
    poi.log_in().await;
    poi.expect(1003).await;
    cloud.books().objects.insert(
        "theirs".to_owned(),
        ("emvs".to_owned(), json!({}), Vec::new()),
    );
    assert_eq!(cloud.configuration(), objects + 1);
    let _daemon = daemon.restart("KILL").await;
    until_true("the clean-up", async || cloud.configuration() == 1).await;
    assert!(cloud.books().objects.contains_key("theirs"));
}

#[tokio::test]
async fn all_four_scopes_are_in_switcloud_only_while_a_run_needs_them() {
    let cloud = Cloud::start().await;
    let daemon = Daemon::with(&cloud.settings()).await;
    for (name, scope) in [
        (
            "keys",
            "capks: {k: {rid: A000000004, index: 05, modulus: B8, exponent: 03, hash: 00}}\n\
             capk_list: {name: keys, capks: [k]}",
        ),
        (
            "revoked",
            "crs: {c: {rid: A000000004, index: 05, serial_number: 000001}}\n\
             cr_list: {name: revoked, crs: [c]}",
        ),
        (
            "ranges",
            "bins: {b: {min_range: 1, max_range: 2}}\nbin_lists: {l: {name: l, bins: [b]}}\n\
             bin_config: {name: ranges, bin_lists: [l]}",
        ),
    ] {
        daemon
            .folder
            .write(&format!("suites/configs/{name}.yaml"), scope);
    }
    let names = json!({
        "emv_config": "shop",
        "capk_list": "keys",
        "cr_list": "revoked",
        "bin_config": "ranges",
    });
    leaves_nothing_after_a_run_a_cancel_or_a_crash(
        &cloud,
        daemon,
        with(expects_approval(), "poi_config", names),
        12,
    )
    .await;
}

#[tokio::test]
#[ignore = "needs the vendor's two configuration files in ../shared/data/vendor"]
async fn the_vendors_files_go_through_a_strict_switcloud() {
    let cloud = Cloud::start().await;
    let daemon = Daemon::with(&cloud.settings()).await;
    let [applications, keys] = daemon.folder.add_vendor_files();
    let entries = |list: &Value| list.as_array().unwrap().len();
    let lists = applications["emv_lists"]
        .as_object()
        .unwrap()
        .values()
        .map(|list| entries(&list["emvs"]) + 1);
    let objects = lists.sum::<usize>() + entries(&keys["capk_list"]["capks"]) + 3;
    let test = with(
        expects_approval(),
        "poi_config",
        json!({"emv_config": "MultiScheme", "capk_list": "My CAPK List"}),
    );
    leaves_nothing_after_a_run_a_cancel_or_a_crash(&cloud, daemon, test, objects).await;
}

#[tokio::test]
async fn a_backends_fault_is_no_verdict_on_the_terminal() {
    let cloud = Cloud::start().await;
    let daemon = Daemon::with(&format!("timeouts.reply = '1s'\n{}", cloud.settings())).await;
    let _sim = daemon.sim(&[]).await;
    let invalid = r#"{"detail": [
        {"loc": ["body", "tlv"], "msg": "too long", "type": "x", "input": "admin-secret"}
    ]}"#;
    for (call, times, fault, words) in [
        (
            "POST /api/config/emvs",
            1,
            Some((422, invalid)),
            "POST /api/config/emvs: 422 Unprocessable Entity: body.tlv: too long",
        ),
        (
            "POST /api/config/emv-lists",
            1,
            Some((500, "oops")),
            "500 Internal Server Error: oops",
        ),
        (
            "POST /api/payment",
            4,
            Some((503, "down, machine-secret")),
            "503 Service Unavailable: down, [redacted]",
        ),
        (
            "GET /api/payment/logs",
            4,
            Some((429, r#"{"detail": "slow down"}"#)),
            "429 Too Many Requests: slow down",
        ),
        (
            "GET /api/payment/logs",
            4,
            Some((200, "<html>a proxy")),
            "not with JSON: <html>a proxy",
        ),
        ("GET /api/payment/logs", 4, None, "no answer within 1s"),
    ] {
        for _ in 0..times {
            let fault = match fault {
                Some((status, body)) => Fault::Reply(status, body),
                None => Fault::Stall,
            };
            cloud.books().faults.push((call, fault));
        }
        let run = daemon.submit(json!({"tests": [in_shop()]})).await;
        assert_eq!(
            daemon.verdicts(&run).await,
            ["NON CONCLUSIVE switcloud"],
            "{words}"
        );
        assert_has(
            text(&daemon.tests(&run).await[0]["reason"]["message"]),
            words,
        );
        until_nothing_is_left(&cloud).await;
    }
}

#[tokio::test]
async fn a_backends_passing_fault_is_tried_again() {
    let cloud = Cloud::start().await;
    let daemon = Daemon::with(&cloud.settings()).await;
    let _sim = daemon.sim(&[]).await;
    let passing = [
        ("POST /api/config/emvs", 429),
        ("POST /api/payment", 502),
        ("GET /api/payment/logs", 500),
    ];
    cloud
        .books()
        .faults
        .extend(passing.map(|(call, status)| (call, Fault::Reply(status, ""))));
    let run = daemon.submit(json!({"tests": [in_shop()]})).await;
    assert_eq!(daemon.verdicts(&run).await, ["PASS"]);
}

#[tokio::test]
async fn a_test_without_an_application_is_refused() {
    let cloud = Cloud::start().await;
    let daemon = Daemon::with(&cloud.settings()).await;
    let request = json!({"poi_id": POI, "tests": [expects_approval()]});
    let (_, problem) = daemon.post("runs", &request).await;
    assert_has(text(&problem["detail"]), "at least one application");
}

const STRANGER: &str = "019529cd-9418-7071-8703-04a0657f524b";

async fn daemon_with_a_wrong_password(cloud: &Cloud) -> Daemon {
    let settings = cloud
        .settings()
        .replace("admin-secret", "wrong \"secret\"!");
    Daemon::with(&settings).await
}

#[tokio::test]
async fn a_run_is_spoiled_only_on_a_poi_that_is_not_registered() {
    let cloud = Cloud::start().await;
    let daemon = Daemon::with(&cloud.settings()).await;
    let _sim = daemon.sim(&["--count", "2"]).await;
    daemon
        .cli(&["switcloud", "check", "--poi", POI])
        .await
        .exits(0);
    let run = daemon
        .submit(json!({"poi_id": STRANGER, "tests": [in_shop()]}))
        .await;
    assert_has(
        text(&daemon.tests(&run).await[0]["reason"]["message"]),
        "body.poi_id: There is no such object",
    );
}

#[tokio::test]
async fn check_names_a_wrong_login_or_an_unregistered_poi() {
    let cloud = Cloud::start().await;
    let daemon = daemon_with_a_wrong_password(&cloud).await;
    let check = [
        "switcloud",
        "check",
        "--poi",
        POI,
        "--poi",
        STRANGER,
        "--poi",
        "till",
    ];
    insta::assert_snapshot!(daemon.cli(&check).await.exits(1).stdout);
}

#[tokio::test]
async fn without_any_login_check_is_unsure_of_the_registration() {
    let cloud = Cloud::start().await;
    let locked_out = Daemon::with(&cloud.settings().replace("-secret'", "-guess'")).await;
    let output = locked_out
        .cli(&["switcloud", "check", "--poi", POI])
        .await
        .exits(1);
    assert_has(&output.stdout, "UNSURE the registration");
}

#[tokio::test]
async fn a_run_tries_a_wrong_password_only_once() {
    let cloud = Cloud::start().await;
    let daemon = daemon_with_a_wrong_password(&cloud).await;
    let _sim = daemon.sim(&[]).await;
    let before = cloud.count("POST /auth/token");
    let run = daemon.submit(json!({"tests": vec![in_shop(); 3]})).await;
    assert_eq!(daemon.verdicts(&run).await, ["NON CONCLUSIVE switcloud"; 3]);
    assert_eq!(
        cloud.count("POST /auth/token") - before,
        2,
        "one login of the POI's, and one try of the admin's"
    );
}

#[tokio::test]
async fn a_lists_applications_are_linked_in_the_order_written() {
    let cloud = Cloud::start().await;
    cloud
        .books()
        .faults
        .push(("POST /api/config/emv-lists/", Fault::Slow));
    let daemon = Daemon::with(&cloud.settings()).await;
    let mut poi = Device::poi(&daemon).await;
    daemon.submit(json!({"tests": [in_shop()]})).await;
    poi.log_in().await;
    poi.expect(1003).await;

    let objects = &cloud.books().objects;
    let (_, _, members) = objects
        .values()
        .find(|(kind, ..)| kind == "emv-lists")
        .unwrap();
    let aids: Vec<_> = members.iter().map(|id| &objects[id].1["aid"]).collect();
    assert_eq!(aids, ["A0000000041010", "A000000003"]);
}
