//! The stream of one turn's messages.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};

use futures_util::{Stream, StreamExt};
use tokio::sync::mpsc;

use super::{Body, Controls, Message, Outcome};
use crate::protocol::BoxFuture;

/// The work on one prompt, as a [`Stream`] of messages of which the last is a [`Body::Result`].
///
/// A turn advances only while it is polled. Dropping a turn cancels its requests and calls.
#[must_use = "a turn does nothing until it is polled"]
pub struct Turn<'a> {
    work: Option<BoxFuture<'a, ()>>,
    messages: mpsc::UnboundedReceiver<Message>,
    is_held: Arc<AtomicBool>,
    controls: Controls,
}

impl<'a> Turn<'a> {
    pub(super) fn new<F: Future<Output = ()> + Send + 'a>(
        session_id: Arc<str>,
        controls: Controls,
        work: impl FnOnce(Outbox) -> F,
    ) -> Self {
        let (sender, messages) = mpsc::unbounded_channel();
        let is_held = Arc::<AtomicBool>::default();
        let outbox = Outbox {
            sender,
            session_id,
            is_held: is_held.clone(),
        };
        Self {
            work: Some(Box::pin(work(outbox))),
            messages,
            is_held,
            controls,
        }
    }

    /// The next message, or `None` after the last. Cancelling loses nothing.
    pub async fn next(&mut self) -> Option<Message> {
        StreamExt::next(self).await
    }

    /// Runs to the end, skipping every other message.
    pub async fn outcome(mut self) -> Outcome {
        while let Some(message) = self.next().await {
            if let Body::Result(outcome) = message.body {
                return outcome;
            }
        }
        Outcome::blank()
    }

    /// Interrupts or steers this turn from anywhere.
    pub fn controls(&self) -> Controls {
        self.controls.clone()
    }

    fn is_held(&self) -> bool {
        self.is_held.load(Ordering::Relaxed)
    }
}

impl Stream for Turn<'_> {
    type Item = Message;

    /// The work goes on only once its messages are taken, so they cannot pile up.
    fn poll_next(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Option<Message>> {
        if (self.messages.is_empty() || self.is_held())
            && let Some(work) = &mut self.work
            && work.as_mut().poll(task).is_ready()
        {
            self.work = None;
        }
        if self.is_held() {
            return Poll::Pending;
        }
        self.messages.poll_recv(task)
    }
}

/// Where a turn's work puts its messages.
pub(super) struct Outbox {
    sender: mpsc::UnboundedSender<Message>,
    session_id: Arc<str>,
    is_held: Arc<AtomicBool>,
}

/// Keeps the messages in an [`Outbox`] from their reader, until it is dropped.
pub(super) struct Hold(Arc<AtomicBool>);

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.store(false, Ordering::Relaxed);
    }
}

impl Outbox {
    pub fn put(&self, body: Body) {
        let message = Message {
            body,
            session_id: self.session_id.clone(),
            uuid: uuid::Uuid::new_v4().to_string(),
        };
        // The receiver is dropped only together with the work.
        let _ = self.sender.send(message);
    }

    pub fn warn(&self, text: impl Into<String>) {
        self.put(Body::Warning(text.into()));
    }

    pub fn hold(&self) -> Hold {
        self.is_held.store(true, Ordering::Relaxed);
        Hold(self.is_held.clone())
    }

    /// Lets the reader take the queued messages before the work goes on.
    pub async fn flush(&self) {
        tokio::task::yield_now().await;
    }
}
