//! The messages that pass on a bench while a run holds it.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::{
    emv::Masking,
    model::{Direction, Message, MessagePayload, PoiId, Role, Timestamp},
    protocol::Header,
};

/// Beyond this many messages in one payment, a device is flooding, and its messages are only
/// counted.
const MAX_MESSAGES: usize = 200;

#[derive(Default)]
pub struct Transcript {
    /// This is `None` while nobody records.
    lines: Mutex<Option<Lines>>,
}

struct Lines {
    masking: Masking,
    messages: Vec<Message>,
    left_out: usize,
}

pub struct TranscriptLine<'a> {
    pub poi_id: &'a PoiId,
    pub device: Role,
    pub direction: Direction,
    pub header: Option<Header>,
    pub note: Option<&'a str>,
}

impl Transcript {
    pub fn add(&self, line: TranscriptLine<'_>, payload: impl FnOnce(Masking) -> MessagePayload) {
        let mut lines = self.lines.lock();
        let Some(lines) = lines.as_mut() else { return };
        if lines.messages.len() >= MAX_MESSAGES {
            lines.left_out += 1;
            return;
        }
        lines.messages.push(Message {
            at: Timestamp::now(),
            test: None,
            poi_id: line.poi_id.clone(),
            device: line.device,
            direction: line.direction,
            xid: line.header.and_then(|header| header.xid).map(|xid| xid.0),
            mid: line.header.map(|header| header.mid.0),
            payload: payload(lines.masking),
            note: line.note.map(str::to_owned),
        });
    }
}

/// A bench's messages are kept until this is dropped.
pub struct TranscriptRecorder(Arc<Transcript>);

impl TranscriptRecorder {
    pub(super) fn start(transcript: Arc<Transcript>, masking: Masking) -> Self {
        *transcript.lines.lock() = Some(Lines {
            masking,
            messages: Vec::new(),
            left_out: 0,
        });
        Self(transcript)
    }

    /// Returns the messages since the last call, marked as belonging to this test.
    pub fn take(&self, test: Option<u32>) -> Vec<Message> {
        let mut lines = self.0.lines.lock();
        let Some(lines) = lines.as_mut() else {
            return Vec::new();
        };
        let left_out = std::mem::take(&mut lines.left_out);
        if left_out > 0
            && let Some(last) = lines.messages.last_mut()
        {
            last.note = Some(format!("{left_out} further messages were not kept"));
        }
        lines
            .messages
            .drain(..)
            .map(|message| Message { test, ..message })
            .collect()
    }
}

impl Drop for TranscriptRecorder {
    fn drop(&mut self) {
        *self.0.lines.lock() = None;
    }
}
