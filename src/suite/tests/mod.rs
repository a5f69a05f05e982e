//! Tests of whole files on disk, read as `swittest verify` reads them.

mod verifying;
