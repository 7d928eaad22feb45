//! The open connections, and the bytes that each holds in memory.
//!
//! A client that sends half of a body, or never reads its answer, keeps those bytes in the gateway.
//! When all of them pass one budget, the connections that hold the most for the longest are closed.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use foldhash::HashMap;
use futures_util::future::{AbortHandle, AbortRegistration};
use mcpier_protocol::lock;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::Instant;

const MAX_BUFFERED_BYTES: usize = 96 * 1024 * 1024;
/// How long a client may take none of an answer.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Connections(Mutex<Table>);

#[derive(Default)]
struct Table {
    entries: HashMap<u64, Entry>,
    last_id: u64,
    /// The sum of every entry's [`buffered`](Entry::buffered).
    buffered: usize,
}

struct Entry {
    /// The bytes of a request that has not been started on.
    received: usize,
    /// The bytes that were queued since all earlier ones had gone out.
    unsent: usize,
    is_busy: bool,
    last_progress: Instant,
    close: AbortHandle,
}

impl Entry {
    fn buffered(&self) -> usize {
        self.received + self.unsent
    }
}

impl Table {
    fn close(&mut self, id: u64) {
        if let Some(entry) = self.entries.remove(&id) {
            self.buffered -= entry.buffered();
            entry.close.abort();
        }
    }

    /// Closes other connections than `keep` until the budget holds.
    fn make_room(&mut self, keep: u64) {
        while self.buffered > MAX_BUFFERED_BYTES {
            let now = Instant::now();
            let cost = |entry: &Entry| {
                entry.buffered() as u128 * ((now - entry.last_progress).as_micros() + 1)
            };
            let others = self
                .entries
                .iter()
                .filter(|(id, entry)| **id != keep && entry.buffered() > 0);
            let Some((&costliest, _)) = others.max_by_key(|(_, entry)| cost(entry)) else {
                return;
            };
            self.close(costliest);
        }
    }
}

impl Connections {
    /// Also gives what aborts the connection's work when the connection must be closed.
    pub fn open(self: &Arc<Self>, stream: TcpStream) -> (Socket, AbortRegistration) {
        let (close, closed) = AbortHandle::new_pair();
        let mut table = lock(&self.0);
        table.last_id += 1;
        let id = table.last_id;
        let entry = Entry {
            received: 0,
            unsent: 0,
            is_busy: false,
            last_progress: Instant::now(),
            close,
        };
        table.entries.insert(id, entry);
        let connection = Connection {
            all: self.clone(),
            id,
        };
        let socket = Socket {
            stream,
            connection,
            has_written: false,
        };
        (socket, closed)
    }

    /// Makes room for a new connection, by closing the one that has gone longest without a request.
    pub fn close_idlest(&self) {
        let mut table = lock(&self.0);
        let idle = table
            .entries
            .iter()
            .filter(|(_, entry)| !entry.is_busy && entry.unsent == 0);
        if let Some((&id, _)) = idle.min_by_key(|(_, entry)| entry.last_progress) {
            table.close(id);
        }
    }

    /// Closes each connection whose client has stopped reading.
    pub fn close_stalled(&self) {
        let mut table = lock(&self.0);
        let is_stalled =
            |entry: &Entry| entry.unsent > 0 && entry.last_progress.elapsed() > WRITE_TIMEOUT;
        let stalled = table.entries.iter().filter(|(_, entry)| is_stalled(entry));
        let stalled: Vec<_> = stalled.map(|(id, _)| *id).collect();
        for id in stalled {
            table.close(id);
        }
    }
}

/// One connection's entry in the table.
#[derive(Clone)]
pub struct Connection {
    all: Arc<Connections>,
    id: u64,
}

impl Connection {
    /// Notes that a request has been read. Its bytes now count against the quotas, if it is taken.
    pub fn begin_request(&self) {
        self.update(|entry| {
            entry.received = 0;
            entry.is_busy = true;
        });
    }

    fn update(&self, change: impl FnOnce(&mut Entry)) {
        let table = &mut *lock(&self.all.0);
        if let Some(entry) = table.entries.get_mut(&self.id) {
            table.buffered -= entry.buffered();
            change(entry);
            table.buffered += entry.buffered();
            table.make_room(self.id);
        }
    }

    fn note_progress(&self, received: usize) {
        self.update(|entry| {
            entry.received += received;
            entry.last_progress = Instant::now();
        });
    }
}

/// A response that is being given. Its connection is idle once this is dropped.
pub struct Responding(Connection);

impl Responding {
    pub fn new(connection: Connection) -> Self {
        connection.begin_request();
        Self(connection)
    }

    pub fn note_queued(&self, bytes: usize) {
        self.0.update(|entry| {
            if entry.unsent == 0 {
                entry.last_progress = Instant::now();
            }
            entry.unsent += bytes;
        });
    }
}

impl Drop for Responding {
    fn drop(&mut self) {
        self.0.update(|entry| entry.is_busy = false);
    }
}

/// A client's socket, which keeps its entry in the table up to date.
pub struct Socket {
    stream: TcpStream,
    pub connection: Connection,
    /// Whether anything was written since the last flush.
    has_written: bool,
}

impl Drop for Socket {
    fn drop(&mut self) {
        lock(&self.connection.all.0).close(self.connection.id);
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(task, buffer))?;
        self.connection
            .note_progress(buffer.filled().len() - before);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(task, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.stream).poll_write_vectored(task, parts))?;
        self.has_written = true;
        self.connection.note_progress(0);
        Poll::Ready(Ok(written))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    /// Hyper flushes once it has written all that it had queued.
    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        if std::mem::take(&mut self.has_written) {
            self.connection.update(|entry| entry.unsent = 0);
        }
        Pin::new(&mut self.stream).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(task)
    }
}
