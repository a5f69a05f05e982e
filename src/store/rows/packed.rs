//! Compressing JSON for the store, with Zstandard.

use std::cell::RefCell;

use sqlx::{Row, any::AnyRow};
use zstd::bulk::{Compressor, Decompressor};

use crate::store::database::{columns::Columns, error::bad_value};

/// Text that stored JSON usually has. A value of a few kilobytes compresses well only with such a
/// dictionary. It is part of the stored format, and so is never edited.
const DICTIONARY: &[u8] = include_bytes!("../../../migrations/dictionary.txt");
const LEVEL: i32 = 3;
/// No value is this large. A damaged size must not make the daemon ask for all its memory.
const MAX_SIZE: usize = 1 << 30;

thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> =
        RefCell::new(Compressor::with_dictionary(LEVEL, DICTIONARY).expect("it is valid"));
    static DECOMPRESSOR: RefCell<Decompressor<'static>> =
        RefCell::new(Decompressor::with_dictionary(DICTIONARY).expect("it is valid"));
}

pub struct Packed {
    /// The length of the JSON.
    pub size: usize,
    pub bytes: Vec<u8>,
}

impl Packed {
    pub fn new(json: &str) -> Self {
        let mut bytes = COMPRESSOR
            .with_borrow_mut(|compressor| compressor.compress(json.as_bytes()))
            .expect("any bytes can be compressed");
        bytes.shrink_to_fit();
        Self {
            size: json.len(),
            bytes,
        }
    }
}

/// Returns the JSON in the columns `packed` and `size` or, without those, in the column `plain`.
pub fn unpack(row: &AnyRow, plain: &str) -> sqlx::Result<String> {
    let Some(bytes) = row.try_get("packed")? else {
        return row.string(plain);
    };
    let size = row.number("size")?;
    if size > MAX_SIZE {
        return Err(bad_value(format!(
            "{size} bytes is not the size of any value"
        )));
    }
    let json = DECOMPRESSOR.with_borrow_mut(|decompressor| decompressor.decompress(bytes, size));
    String::from_utf8(json.map_err(bad_value)?).map_err(bad_value)
}
