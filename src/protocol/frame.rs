//! The framing on TCP. A frame is the magic `swittest`, a 32-bit length, and that many bytes of
//! JSON.

use std::io;

use tokio_util::{
    bytes::{Buf, BufMut, Bytes, BytesMut},
    codec::{Decoder, Encoder},
};

use crate::text::named_enum;

const MAGIC: &[u8; 8] = b"swittest";
const HEADER: usize = MAGIC.len() + size_of::<u32>();

/// The largest message, on either transport.
pub const MAX_MESSAGE: usize = 1 << 20;

named_enum! {
    #[derive(Default)]
    pub enum ByteOrder as "byte order" {
        #[default]
        Big = "big",
        Little = "little",
    }
}

/// A framing error. Each ends the connection, because the start of the next frame cannot be found.
#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    #[error(
        "this is an HTTP request, but the port takes framed TCP; WebSocket devices connect to \
         listen.device_http"
    )]
    Http,
    #[error("this is a TLS handshake, but the port takes plain framed TCP")]
    Tls,
    #[error(
        "this is JSON with no frame; put `swittest` and a 32-bit length before each message, and \
         check the length of the last"
    )]
    Unframed,
    #[error(
        "a frame does not start with `swittest`; check that each length counts the bytes of the \
         JSON alone"
    )]
    Magic,
    #[error("a frame of {0} bytes is over the limit of {MAX_MESSAGE}")]
    TooLong(u32),
    #[error(
        "a frame of {0} bytes is over the limit of {MAX_MESSAGE}; in the other byte order it \
         would be {swapped}, so check devices.byte_order",
        swapped = .0.swap_bytes()
    )]
    ByteOrder(u32),
    #[error("the connection closed in the middle of a frame")]
    Truncated,
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub struct FrameCodec(pub ByteOrder);

impl Decoder for FrameCodec {
    type Item = Bytes;
    type Error = FrameError;

    fn decode(&mut self, buffer: &mut BytesMut) -> Result<Option<Bytes>, FrameError> {
        if !MAGIC.starts_with(&buffer[..buffer.len().min(MAGIC.len())]) {
            return Err(match **buffer {
                [b'G', b'E', b'T', b' ', ..] | [b'P', b'O', b'S', b'T', ..] => FrameError::Http,
                [0x16, 0x03, ..] => FrameError::Tls,
                [b'{', ..] => FrameError::Unframed,
                _ => FrameError::Magic,
            });
        }
        let Some(mut length) = buffer.get(MAGIC.len()..HEADER) else {
            return Ok(None);
        };
        let length = match self.0 {
            ByteOrder::Big => length.get_u32(),
            ByteOrder::Little => length.get_u32_le(),
        };
        let fits = |length: u32| length as usize <= MAX_MESSAGE;
        if !fits(length) {
            return Err(if fits(length.swap_bytes()) {
                FrameError::ByteOrder(length)
            } else {
                FrameError::TooLong(length)
            });
        }
        if buffer.len() < HEADER + length as usize {
            return Ok(None);
        }
        buffer.advance(HEADER);
        Ok(Some(buffer.split_to(length as usize).freeze()))
    }

    fn decode_eof(&mut self, buffer: &mut BytesMut) -> Result<Option<Bytes>, FrameError> {
        match self.decode(buffer)? {
            None if !buffer.is_empty() => Err(FrameError::Truncated),
            frame => Ok(frame),
        }
    }
}

impl Encoder<String> for FrameCodec {
    type Error = FrameError;

    fn encode(&mut self, json: String, buffer: &mut BytesMut) -> Result<(), FrameError> {
        let length = u32::try_from(json.len()).map_err(|_| FrameError::TooLong(u32::MAX))?;
        buffer.put_slice(MAGIC);
        match self.0 {
            ByteOrder::Big => buffer.put_u32(length),
            ByteOrder::Little => buffer.put_u32_le(length),
        }
        buffer.put_slice(json.as_bytes());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    fn decode(bytes: &[u8]) -> Result<Option<Bytes>, FrameError> {
        FrameCodec(ByteOrder::Big).decode(&mut bytes.into())
    }

    #[test]
    fn a_frame_has_its_length_in_the_chosen_byte_order() {
        for (order, frame) in [
            (ByteOrder::Big, b"swittest\0\0\0\x02{}"),
            (ByteOrder::Little, b"swittest\x02\0\0\0{}"),
        ] {
            let mut buffer = BytesMut::new();
            FrameCodec(order)
                .encode("{}".to_owned(), &mut buffer)
                .unwrap();
            assert_eq!(buffer, frame[..]);
            assert_eq!(
                FrameCodec(order).decode(&mut buffer).unwrap().unwrap(),
                "{}"
            );
        }
    }

    #[test]
    fn a_length_over_the_limit_is_refused_from_the_header() {
        assert!(matches!(decode(b"swittest\x00\x10\x00\x00"), Ok(None)));
        assert!(matches!(
            decode(b"swittest\x00\x10\x00\x01"),
            Err(FrameError::TooLong(0x10_0001))
        ));
        assert!(
            decode(b"swittest\x50\0\0\0")
                .unwrap_err()
                .to_string()
                .contains("would be 80")
        );
    }

    #[test]
    fn a_wrong_magic_is_refused_with_its_likely_cause() {
        assert!(matches!(decode(b"GET / HTTP/1.1"), Err(FrameError::Http)));
        assert!(matches!(decode(b"\x16\x03\x01"), Err(FrameError::Tls)));
        assert!(matches!(decode(b"{\"header\""), Err(FrameError::Unframed)));
        assert!(matches!(decode(b"swix"), Err(FrameError::Magic)));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn frames_survive_being_cut_anywhere(
            messages in prop::collection::vec("[a-z]{0,20}", 0..5),
            piece in 1..40_usize,
        ) {
            let mut stream = Vec::new();
            for text in &messages {
                stream.extend(b"swittest\0\0\0");
                stream.push(text.len() as u8);
                stream.extend(text.as_bytes());
            }
            let mut buffer = BytesMut::new();
            let mut read = Vec::new();
            for piece in stream.chunks(piece) {
                buffer.put_slice(piece);
                while let Some(frame) = FrameCodec(ByteOrder::Big).decode(&mut buffer).unwrap() {
                    read.push(frame);
                }
            }
            prop_assert_eq!(read, messages);
        }
    }
}
