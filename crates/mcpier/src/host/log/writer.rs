//! Appends to a log, off the runtime's thread. Lines that cannot be written wait and are retried.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcpier_protocol::lock;
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep};

use super::Log;
use crate::store::{self, StoreError};

/// A line that follows another this closely waits this long, so that a burst is one write.
const BATCH_DELAY: Duration = Duration::from_millis(4);
const RETRY_DELAY: Duration = Duration::from_secs(1);
/// Past this, new lines are lost until the log can be written again.
const MAX_PENDING_BYTES: usize = 8 * 1024 * 1024;
const MAX_RESERVED_BYTES: usize = 60 * 1024;

type Warn = Box<dyn Fn(String) + Send + Sync>;

pub(in crate::host) struct LogWriter {
    log: Log,
    warn: Warn,
    pending: Mutex<Pending>,
    /// Held during a write. It says whether the last one failed.
    writing: Mutex<bool>,
}

#[derive(Default)]
struct Pending {
    lines: Vec<u8>,
    lost_lines: u64,
    is_scheduled: bool,
    last_write: Option<Instant>,
}

impl Pending {
    /// Leaves room for as many lines again, since one burst tends to follow another.
    fn take_lines(&mut self) -> Vec<u8> {
        let room = Vec::with_capacity(2 * self.lines.len().min(MAX_RESERVED_BYTES));
        std::mem::replace(&mut self.lines, room)
    }
}

impl LogWriter {
    /// `warn` is told when writing starts to fail, and when lines have been lost.
    pub fn new(log: Log, warn: impl Fn(String) + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self {
            log,
            warn: Box::new(warn),
            pending: Mutex::default(),
            writing: Mutex::default(),
        })
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    /// Adds one line, which is given in parts.
    pub fn append(self: &Arc<Self>, parts: &[&[u8]]) {
        let mut pending = lock(&self.pending);
        if pending.lines.len() >= MAX_PENDING_BYTES {
            pending.lost_lines += 1;
            return;
        }
        for part in parts {
            pending.lines.extend_from_slice(part);
        }
        pending.lines.push(b'\n');
        if std::mem::replace(&mut pending.is_scheduled, true) {
            return;
        }
        let is_burst = pending
            .last_write
            .is_some_and(|last| last.elapsed() < BATCH_DELAY);
        drop(pending);
        self.schedule(is_burst.then_some(BATCH_DELAY));
    }

    fn schedule(self: &Arc<Self>, delay: Option<Duration>) {
        let Ok(runtime) = Handle::try_current() else {
            lock(&self.pending).is_scheduled = false;
            return self.flush();
        };
        // A writer that is dropped meanwhile has flushed by itself.
        let writer = Arc::downgrade(self);
        let write = move || {
            if let Some(writer) = writer.upgrade() {
                writer.flush_and_reschedule();
            }
        };
        match delay {
            None => drop(runtime.spawn_blocking(write)),
            Some(delay) => drop(runtime.spawn(async move {
                sleep(delay).await;
                tokio::task::spawn_blocking(write);
            })),
        }
    }

    /// At most one write is scheduled at a time, so a stuck disk holds only one thread.
    fn flush_and_reschedule(self: &Arc<Self>) {
        self.flush();
        let has_failed = *lock(&self.writing);
        let mut pending = lock(&self.pending);
        pending.last_write = Some(Instant::now());
        pending.is_scheduled = !pending.lines.is_empty();
        if pending.is_scheduled {
            drop(pending);
            self.schedule(Some(if has_failed { RETRY_DELAY } else { BATCH_DELAY }));
        }
    }

    /// Writes the waiting lines now. This blocks.
    pub fn flush(&self) {
        let mut has_failed = lock(&self.writing);
        let lines = lock(&self.pending).take_lines();
        if lines.is_empty() {
            return;
        }
        let mut unwritten = &lines[..];
        match self.write(&mut unwritten) {
            Ok(()) => {
                *has_failed = false;
                let lost = std::mem::take(&mut lock(&self.pending).lost_lines);
                if lost > 0 {
                    (self.warn)(format!(
                        "{lost} lines were lost while it could not be written"
                    ));
                }
            }
            Err(error) => {
                // A line that was written in part is written again whole.
                let written = &lines[..lines.len() - unwritten.len()];
                let next = memchr::memrchr(b'\n', written).map_or(0, |at| at + 1);
                lock(&self.pending)
                    .lines
                    .splice(..0, lines[next..].iter().copied());
                if !std::mem::replace(&mut *has_failed, true) {
                    (self.warn)(error.to_string());
                }
            }
        }
    }

    /// The file is opened for each write, since another program may have moved or deleted it.
    fn write(&self, lines: &mut &[u8]) -> Result<(), StoreError> {
        let path = self.log.path();
        let mut file = store::append(path)?;
        let length = append_lines(&mut file, lines).map_err(store::at(path))?;
        drop(file);
        if self.log.is_full(length) {
            match self.log.rotate() {
                Ok(false) => {}
                Ok(true) => {
                    (self.warn)("it has passed 1 GiB, so its oldest file was deleted".to_owned())
                }
                Err(error) => tracing::debug!("{error}"),
            }
        }
        Ok(())
    }
}

/// Leaves what was not written in `lines`, and gives the file's new length.
fn append_lines(file: &mut File, lines: &mut &[u8]) -> io::Result<u64> {
    let length = file.metadata()?.len();
    let mut last_byte = *b"\n";
    if length > 0 {
        file.seek(SeekFrom::Start(length - 1))?;
        let _ = file.read(&mut last_byte)?;
    }
    // A full disk or a kill can leave a line cut short, which must not spoil the next.
    if last_byte != *b"\n" {
        file.write_all(b"\n")?;
    }
    let new_length = length + lines.len() as u64;
    while !lines.is_empty() {
        match file.write(lines)? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            written => *lines = &lines[written..],
        }
    }
    Ok(new_length)
}

impl Drop for LogWriter {
    fn drop(&mut self) {
        self.flush();
    }
}
