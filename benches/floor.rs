//! The least that any tool must do to have each payment on disk before it is sent.

use std::{
    fs::File,
    io::{Read, Write},
    net::TcpStream,
    os::unix::fs::FileExt,
};

use crate::{
    device::{Listening, frame},
    rig::Folder,
};

/// One durable write and one round trip for each payment.
pub async fn rate(payments: usize) -> f64 {
    let device = Listening::start(1).await;
    let folder = Folder::new();
    let record = File::create(folder.path("floor")).unwrap();
    let mut stream = TcpStream::connect(&device.address).unwrap();
    stream.set_nodelay(true).unwrap();
    for xid in 1..=payments {
        let request = format!(r#"{{"header":{{"xid":{xid},"mid":1003}},"payload":{{}}}}"#);
        record.write_all_at(request.as_bytes(), 0).unwrap();
        record.sync_data().unwrap();
        stream.write_all(&frame(&request)).unwrap();
        assert!(stream.read(&mut [0; 256]).unwrap() > 12);
    }
    drop(stream);
    device.rate(payments).await
}
