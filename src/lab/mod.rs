//! The devices: their connections, their pairing into benches, and who holds which bench.

mod admission;
mod bench;
mod connection;
mod device;
#[cfg(test)]
mod fake;
mod registry;
/// Which run gets which bench.
mod scheduling {
    pub mod lease;
    pub mod pool_queue;
}
mod settings;

pub use admission::Admission;
pub use bench::{
    Bench, guard::BenchGuard, queue::Rank, status::ProbeUse, transcript::TranscriptRecorder,
};
pub use connection::{
    link::{Link, Received},
    listener::{DeviceHandler, NewConnection, take_framed, take_websockets},
};
pub use device::{Device, Pending, RequestError};
pub use registry::Lab;
pub use scheduling::{lease::Lease, pool_queue::PoolPlace};
pub use settings::{DeviceSettings, Pool, Pools, Timeouts};
