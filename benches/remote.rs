//! What a run costs in calls to a remote Switcloud that takes 20 ms for each.

use std::time::Duration;

use crate::{
    rig::{cloud::Cloud, *},
    trials::report,
};

pub async fn measure() {
    let cloud = Cloud::start().await;
    cloud.books().latency = Duration::from_millis(20);
    let daemon = Daemon::with(&cloud.settings()).await;
    daemon.folder.add_vendor_files();
    let test = with(
        expects_approval(),
        "poi_config",
        json!({"emv_config": "MultiScheme", "capk_list": "My CAPK List"}),
    );
    let mut poi = Device::poi(&daemon).await;
    report("upload of the vendor's configuration", async || {
        cloud.books().calls.clear();
        let run = daemon.submit(json!({"tests": vec![&test; 100]})).await;
        let login = poi.expect(1002).await;
        poi.reply(&login, 0).await;
        // This POI writes its result straight into the books, so every call is the daemon's.
        for _ in 0..100 {
            let request = poi.expect(1003).await;
            let id = text(&request["payload"]["payment_id"]);
            cloud.books().objects.get_mut(id).unwrap().1["authorization"] = json!(APPROVED);
            poi.reply(&request, 0).await;
        }
        assert_eq!(daemon.ended(&run).await["counts"]["pass"], 100);
        until("the clean-up", async || {
            let left = cloud.configuration();
            (left == 0).then_some(left)
        })
        .await;
        let uploads = cloud.count("POST /api/config");
        let payments = cloud.count("POST /api/payment") + cloud.count("GET");
        println!(
            "  {} upload, of {uploads} calls; {payments} calls for 100 payments",
            cloud.count("POST /api/config/poi-configs")
        );
        let calls = &cloud.books().calls;
        let (first_call, _) = calls[0];
        let (first_payment, _) = calls
            .iter()
            .find(|(_, call)| call.starts_with("POST /api/payment"))
            .unwrap();
        *first_payment - first_call
    })
    .await;
}
