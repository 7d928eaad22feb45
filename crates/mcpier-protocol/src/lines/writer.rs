//! Queues messages, and writes each as a line.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

/// The size up to which small messages share one write.
const BATCH_BYTES: usize = 32 * 1024;

/// A queue for [`write_lines`] in which up to `length` messages wait.
pub fn queue(length: usize) -> (LineSender, LineReceiver) {
    let (sender, receiver) = mpsc::channel(length);
    let sender = LineSender {
        queue: sender,
        unwritten: Arc::default(),
    };
    (sender, LineReceiver(receiver))
}

/// Queues messages, and knows how much of them the peer has yet to read.
#[derive(Clone)]
pub struct LineSender {
    queue: mpsc::Sender<(Vec<u8>, Unwritten)>,
    unwritten: Arc<AtomicUsize>,
}

/// The end of a [`queue`] that [`write_lines`] takes.
pub struct LineReceiver(mpsc::Receiver<(Vec<u8>, Unwritten)>);

/// The stream takes no more messages.
#[derive(Debug, thiserror::Error)]
#[error("the stream is closed")]
pub struct Closed;

impl LineSender {
    /// Queues `message`, and waits for room if need be.
    pub async fn send(&self, message: Vec<u8>) -> Result<(), Closed> {
        let counted = self.count(&message);
        let sent = self.queue.send((message, counted)).await;
        sent.map_err(|_| Closed)
    }

    /// Queues `message` if there is room, and drops it otherwise.
    pub fn offer(&self, message: Vec<u8>) {
        let counted = self.count(&message);
        let _ = self.queue.try_send((message, counted));
    }

    /// Whether the queue is open and less than half full.
    pub fn is_mostly_free(&self) -> bool {
        !self.queue.is_closed() && self.queue.capacity() > self.queue.max_capacity() / 2
    }

    /// The size of the messages that wait for room, are queued, or are being written.
    pub fn unwritten_bytes(&self) -> usize {
        self.unwritten.load(Ordering::Relaxed)
    }

    fn count(&self, message: &[u8]) -> Unwritten {
        self.unwritten.fetch_add(message.len(), Ordering::Relaxed);
        Unwritten {
            total: self.unwritten.clone(),
            bytes: message.len(),
        }
    }
}

/// One message's part of [`LineSender::unwritten_bytes`], until it is dropped.
struct Unwritten {
    total: Arc<AtomicUsize>,
    bytes: usize,
}

impl Drop for Unwritten {
    fn drop(&mut self) {
        self.total.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

/// Writes each message from `queue` as a line until the queue closes, then closes `sink`.
///
/// Small messages that are waiting together go out in one write.
pub async fn write_lines(
    mut sink: impl AsyncWrite + Unpin,
    LineReceiver(mut queue): LineReceiver,
) -> io::Result<()> {
    let mut being_written = Vec::new();
    while let Some((mut batch, counted)) = queue.recv().await {
        being_written.push(counted);
        batch.push(b'\n');
        while batch.len() < BATCH_BYTES
            && let Ok((next, counted)) = queue.try_recv()
        {
            being_written.push(counted);
            batch.extend_from_slice(&next);
            batch.push(b'\n');
        }
        sink.write_all(&batch).await?;
        sink.flush().await?;
        being_written.clear();
    }
    sink.shutdown().await
}
