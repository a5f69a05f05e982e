//! Compressing JSON for the store, with Zstandard.

use std::{cell::RefCell, io, sync::LazyLock};

use zstd::{
    bulk::{Compressor, Decompressor},
    dict::{DecoderDictionary, EncoderDictionary},
};

/// Text that stored JSON usually has. A value of a few kilobytes compresses well only with such a
/// dictionary. It is part of the stored format, and so is never edited.
const DICTIONARY: &[u8] = include_bytes!("../../../migrations/dictionary.txt");
const LEVEL: i32 = 3;
/// No value is this large. A damaged size must not make the daemon ask for more memory than there
/// is.
const MAX_SIZE: usize = 1 << 30;

static ENCODER: LazyLock<EncoderDictionary<'static>> =
    LazyLock::new(|| EncoderDictionary::copy(DICTIONARY, LEVEL));
static DECODER: LazyLock<DecoderDictionary<'static>> =
    LazyLock::new(|| DecoderDictionary::copy(DICTIONARY));

thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> = Compressor::with_prepared_dictionary(&ENCODER).expect("the dictionary is valid").into();
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = Decompressor::with_prepared_dictionary(&DECODER).expect("the dictionary is valid").into();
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

pub fn unpack(bytes: &[u8], size: usize) -> io::Result<String> {
    if size > MAX_SIZE {
        return Err(io::Error::other(format!(
            "{size} bytes is not the size of any value"
        )));
    }
    let json = DECOMPRESSOR.with_borrow_mut(|decompressor| decompressor.decompress(bytes, size))?;
    String::from_utf8(json).map_err(io::Error::other)
}
