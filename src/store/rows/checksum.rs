//! The checksum that is stored beside values that never change.

/// Returns the CRC-32 of the parts, each preceded by its length.
pub fn checksum(parts: &[&[u8]]) -> u32 {
    let mut crc = crc32fast::Hasher::new();
    for part in parts {
        crc.update(&(part.len() as u64).to_be_bytes());
        crc.update(part);
    }
    crc.finalize()
}

#[cfg(test)]
mod tests {
    /// The value is zlib's CRC-32 of the same bytes. It is part of the stored format.
    #[test]
    fn a_checksum_is_the_crc_of_each_part_after_its_length() {
        assert_eq!(super::checksum(&[b"ab", b"c"]), 0xBFDB_CBE6);
    }
}
