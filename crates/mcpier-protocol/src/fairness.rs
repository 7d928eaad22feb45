//! Keeps one peer from taking the runtime's thread, which every other peer needs too.

use std::panic::resume_unwind;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::{spawn_blocking, yield_now};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

/// Scanning a longer message could take more than a few milliseconds.
pub const LARGE_MESSAGE_BYTES: usize = 2 * 1024 * 1024;
/// The same for taking JSON apart, which is some ten times slower.
pub const LARGE_VALUE_BYTES: usize = 256 * 1024;

/// How much of a long message is read before other peers get a turn.
pub(crate) const BYTES_PER_READ: usize = 256 * 1024;

/// Between the reads of a message, lets other peers go first once it has grown to a long `length`.
pub async fn take_turns(length: usize) {
    if length > BYTES_PER_READ {
        // Hyper wakes its own task, which would cut a plain yield short before sockets are polled.
        let _ = tokio::spawn(yield_now()).await;
    }
}

/// Runs `work` at once, or on another thread if it `is_large`.
pub async fn offload<T: Send + 'static>(
    is_large: bool,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    // With more threads, large jobs would compete with the runtime's thread for the cores.
    static THREADS: Semaphore = Semaphore::const_new(2);
    if !is_large {
        return work();
    }
    let permit = THREADS.acquire().await;
    on_another_thread(move || {
        let _permit = permit;
        work()
    })
    .await
}

/// Runs `work`, which both waits and computes, on a thread of its own. Dropping this cancels it.
pub(crate) async fn on_own_thread<F>(work: F) -> F::Output
where
    F: Future<Output: Send> + Send + 'static,
{
    let stop = CancellationToken::new();
    let _stop_on_drop = stop.clone().drop_guard();
    let runtime = Handle::current();
    let outcome = on_another_thread(move || runtime.block_on(stop.run_until_cancelled(work))).await;
    outcome.expect("the work is stopped only when nobody waits for it")
}

/// Runs `work`, which may block, on another thread. It runs to its end even if this is dropped.
pub async fn on_another_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match spawn_blocking(work)
        .await
        .map_err(|error| error.try_into_panic())
    {
        Ok(outcome) => outcome,
        Err(Ok(panic)) => resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this task.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Slows the reading of one stream. A peer that floods it then waits on its own full pipe.
#[derive(Default)]
pub(crate) struct Pacer {
    /// The work since other tasks last had a turn, in bytes.
    since_yield: usize,
    /// The chatter in the window that ends at `window_end`, in bytes.
    in_window: usize,
    window_end: Option<Instant>,
}

impl Pacer {
    const WINDOW: Duration = Duration::from_millis(10);
    const BYTES_PER_WINDOW: usize = 128 * 1024;
    const BYTES_PER_TURN: usize = 32 * 1024;
    /// What even an empty message costs, as bytes.
    const MESSAGE_BYTES: usize = 128;

    /// An answer is never delayed, since somebody asked for it.
    pub async fn after_answer(&mut self, bytes: usize) {
        self.since_yield += bytes + Self::MESSAGE_BYTES;
        if self.since_yield >= Self::BYTES_PER_TURN {
            self.since_yield = 0;
            yield_now().await;
        }
    }

    /// Chatter is all that nobody asked for: logs, notifications and stray lines.
    pub async fn after_chatter(&mut self, bytes: usize) {
        let now = Instant::now();
        let window_end = match self.window_end {
            Some(end) if now < end => end,
            _ => {
                self.in_window = 0;
                *self.window_end.insert(now + Self::WINDOW)
            }
        };
        self.in_window += bytes + Self::MESSAGE_BYTES;
        if self.in_window >= Self::BYTES_PER_WINDOW {
            sleep_until(window_end).await;
        } else {
            self.after_answer(bytes).await;
        }
    }
}
