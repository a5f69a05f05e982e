//! The least that any tool must do to have each payment on disk before it is sent.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use crate::{
    device::{Listening, frame},
    rig::Folder,
};

/// One durable commit and one round trip for each payment.
pub async fn rate(payments: usize) -> f64 {
    let (device, folder) = (Listening::start(1).await, Folder::new());
    let database = rusqlite::Connection::open(folder.path("floor.db")).unwrap();
    database
        .execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE payments (request TEXT)",
        )
        .unwrap();
    let mut insert = database.prepare("INSERT INTO payments VALUES (?)").unwrap();
    let mut stream = TcpStream::connect(&device.address).unwrap();
    stream.set_nodelay(true).unwrap();
    for xid in 1..=payments {
        let request = format!(r#"{{"header":{{"xid":{xid},"mid":1003}},"payload":{{}}}}"#);
        insert.execute([&request]).unwrap();
        stream.write_all(&frame(&request)).unwrap();
        assert!(stream.read(&mut [0; 256]).unwrap() > 12);
    }
    drop(stream);
    device.rate(payments).await
}
