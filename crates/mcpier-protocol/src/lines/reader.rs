//! Splits a byte stream into lines.

use std::io;

use bytes::{BufMut, Bytes};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::MAX_MESSAGE_BYTES;
use crate::fairness::{BYTES_PER_READ, take_turns};

/// The least room for one read.
const CHUNK_BYTES: usize = 32 * 1024;
/// How much of each end of an overlong line is kept.
const EDGE_BYTES: usize = 256;
/// A buffer that grew past this for one message is shrunk afterwards.
const KEPT_BYTES: usize = 4 * 1024 * 1024;

/// What [`LineReader::next`] found.
#[derive(Debug, PartialEq, Eq)]
pub enum Line<'a> {
    /// A line, without its ending.
    Whole(&'a [u8]),
    /// The two ends of a line that was over the limit. The middle was dropped.
    TooLong(&'a [u8]),
}

/// Splits a stream into lines, in memory bounded by the limit on one line.
pub struct LineReader<R> {
    source: R,
    limit: usize,
    buffer: Vec<u8>,
    /// Where the next line starts.
    start: usize,
    /// How far the buffer is known to hold no line ending.
    scanned: usize,
    overlong: bool,
}

impl<R: AsyncRead + Unpin> LineReader<R> {
    /// Reads lines of up to [`MAX_MESSAGE_BYTES`].
    pub fn new(source: R) -> Self {
        Self::with_limit(source, MAX_MESSAGE_BYTES)
    }

    /// Reads lines of up to `limit` bytes.
    pub fn with_limit(source: R, limit: usize) -> Self {
        let limit = limit.max(2 * EDGE_BYTES);
        Self {
            source,
            limit,
            buffer: Vec::new(),
            start: 0,
            scanned: 0,
            overlong: false,
        }
    }

    /// The next line, or `None` at the end of the stream. This is cancel safe.
    pub async fn next(&mut self) -> io::Result<Option<Line<'_>>> {
        let end = loop {
            if let Some(offset) = memchr::memchr(b'\n', &self.buffer[self.scanned..]) {
                break self.scanned + offset;
            }
            self.make_room();
            take_turns(self.buffer.len()).await;
            let mut room = (&mut self.buffer).limit(BYTES_PER_READ);
            if self.source.read_buf(&mut room).await? == 0 {
                if self.buffer.is_empty() {
                    return Ok(None);
                }
                self.buffer.push(b'\n');
            }
        };
        let start = std::mem::replace(&mut self.start, end + 1);
        self.scanned = end + 1;
        let was_overlong = std::mem::take(&mut self.overlong);
        if !was_overlong && end - start <= self.limit {
            let line = &self.buffer[start..end];
            return Ok(Some(Line::Whole(line.strip_suffix(b"\r").unwrap_or(line))));
        }
        self.buffer
            .copy_within(end - EDGE_BYTES..end, start + EDGE_BYTES);
        Ok(Some(Line::TooLong(
            &self.buffer[start..start + 2 * EDGE_BYTES],
        )))
    }

    /// Hands over the whole line that was just read, of `length` bytes, without copying it.
    pub(crate) fn take_line(&mut self, length: usize) -> Bytes {
        let rest = self.buffer.split_off(self.start);
        let read = Bytes::from(std::mem::replace(&mut self.buffer, rest));
        let ending = if read.ends_with(b"\r\n") { 2 } else { 1 };
        let end = read.len() - ending;
        self.start = 0;
        self.scanned = 0;
        read.slice(end - length..end)
    }

    fn make_room(&mut self) {
        self.buffer.drain(..self.start);
        self.start = 0;
        self.overlong |= self.buffer.len() > self.limit;
        if self.overlong {
            self.buffer
                .drain(EDGE_BYTES..self.buffer.len() - EDGE_BYTES);
        }
        if self.buffer.len() < CHUNK_BYTES && self.buffer.capacity() > KEPT_BYTES {
            self.buffer.shrink_to(CHUNK_BYTES);
        }
        self.scanned = self.buffer.len();
        self.buffer.reserve(CHUNK_BYTES);
    }
}
