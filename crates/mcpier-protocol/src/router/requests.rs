//! The state of each request on one connection.
//!
//! ```text
//! Queued ──written──▶ Sent ──answered──▶ (gone)
//!   │                  │
//!   withdrawn          cancelled
//!   ▼                  ▼
//! (gone)            Cancelled ──answered late, or expired──▶ (gone)
//! ```
//!
//! Only a queued request is safe to send again, and a cancelled one still counts as its caller's.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::clock::Clock;
use crate::{CallerId, Error, Json, Listener, RequestOptions};

/// How long a cancelled call is taken to run on in silence. Most servers never say when it ends.
const CANCELLED_LIFETIME: Duration = Duration::from_secs(10 * 60);
const MAX_ENTRIES: usize = 4096;

const NO_CALL: &str = "no call is under way";
const SEVERAL_CALLERS: &str =
    "several callers have calls under way, and the question names none of them";
const CANCELLED_CALL: &str = "another caller's cancelled call may still be running, and the \
    question names no call; reconnect the server to end that call";

pub type Reply = oneshot::Receiver<Result<Json, Error>>;

enum State {
    /// No byte of the request has been written.
    Queued(Waiter),
    /// The server may have the request.
    Sent(Waiter),
    /// Nobody waits any more, and the server may still be running the request.
    Cancelled { until: Instant },
}

struct Waiter {
    reply: oneshot::Sender<Result<Json, Error>>,
    listener: Option<Arc<dyn Listener>>,
    clock: Clock,
    /// Whether the server may end the request by cancelling it.
    is_stream: bool,
}

struct Entry {
    /// `None` for a request of our own, such as a list. A server's question is never about those.
    caller: Option<CallerId>,
    state: State,
}

/// Whom a server's question or log message is for.
pub struct Audience {
    pub listener: Arc<dyn Listener>,
    /// The requests that the message may be about.
    pub requests: Vec<i64>,
}

#[derive(Default)]
pub struct Requests {
    last_id: i64,
    /// Boxed, since the map moves its values about.
    entries: BTreeMap<i64, Box<Entry>>,
    /// Until when a cancelled call that there was no room for may be running.
    overflow_until: Option<Instant>,
}

impl Requests {
    pub fn next_id(&mut self) -> i64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn queue(&mut self, options: &RequestOptions, clock: Clock) -> (i64, Reply) {
        let id = self.next_id();
        let (reply, receiver) = oneshot::channel();
        let waiter = Waiter {
            reply,
            listener: options.listener.clone(),
            clock,
            is_stream: false,
        };
        let entry = Entry {
            caller: options.caller,
            state: State::Queued(waiter),
        };
        self.entries.insert(id, Box::new(entry));
        (id, receiver)
    }

    pub fn mark_stream(&mut self, id: i64) {
        if let Some(waiter) = self.waiter(id) {
            waiter.is_stream = true;
        }
    }

    /// Takes the server's cancellation of a request, which counts only for a stream.
    pub fn end_stream(&mut self, id: i64) {
        if self.waiter(id).is_some_and(|waiter| waiter.is_stream) {
            self.answer(id, Ok(Json::default()));
        }
    }

    /// Notes that the request is being written. False if it has ended, and so must not be.
    pub fn mark_sent(&mut self, id: i64) -> bool {
        let Some(mut entry) = self.entries.remove(&id) else {
            return false;
        };
        if let State::Queued(waiter) = entry.state {
            entry.state = State::Sent(waiter);
        }
        self.entries.insert(id, entry);
        self.is_waiting(id)
    }

    /// Whether the request was sent, and somebody waits for its answer.
    pub fn is_waiting(&self, id: i64) -> bool {
        let entry = self.entries.get(&id);
        entry.is_some_and(|entry| matches!(entry.state, State::Sent(_)))
    }

    /// Takes the server's answer, and says whether somebody was waiting for it.
    pub fn answer(&mut self, id: i64, outcome: Result<Json, Error>) -> bool {
        let Some(entry) = self.entries.remove(&id) else {
            return false;
        };
        match entry.state {
            State::Sent(waiter) => waiter.reply.send(outcome).is_ok(),
            State::Cancelled { .. } => false,
            // The server cannot know this request, so the answer is to something else.
            State::Queued(_) => {
                self.entries.insert(id, entry);
                false
            }
        }
    }

    /// Stops waiting for the request, and says whether the server may still be running it.
    pub fn abandon(&mut self, id: i64) -> bool {
        let Some(Entry {
            caller,
            state: State::Sent(_),
        }) = self.entries.remove(&id).map(|entry| *entry)
        else {
            return false;
        };
        if caller.is_some() {
            self.remember_cancelled(id, caller);
        }
        true
    }

    fn remember_cancelled(&mut self, id: i64, caller: Option<CallerId>) {
        let now = Instant::now();
        let until = now + CANCELLED_LIFETIME;
        while let Some(oldest) = self.entries.iter().find(|(_, entry)| entry.is_cancelled())
            && oldest.1.has_expired(now)
        {
            let oldest = *oldest.0;
            self.entries.remove(&oldest);
        }
        if self.entries.len() < MAX_ENTRIES {
            let state = State::Cancelled { until };
            self.entries.insert(id, Box::new(Entry { caller, state }));
        } else {
            self.overflow_until = Some(until);
        }
    }

    /// Forgets a request that the server has refused, or never got.
    pub fn remove(&mut self, id: i64) {
        self.entries.remove(&id);
    }

    /// Fails every request, each with the error that says whether it may have run.
    pub fn fail_all(&mut self, reason: &str) {
        for entry in std::mem::take(&mut self.entries).into_values() {
            let (waiter, error) = match entry.state {
                State::Queued(waiter) => (waiter, Error::Stale(reason.to_owned())),
                State::Sent(waiter) => (waiter, Error::Lost(reason.to_owned())),
                State::Cancelled { .. } => continue,
            };
            let _ = waiter.reply.send(Err(error));
        }
    }

    pub fn clock(&mut self, id: i64) -> Option<&mut Clock> {
        Some(&mut self.waiter(id)?.clock)
    }

    fn waiter(&mut self, id: i64) -> Option<&mut Waiter> {
        match &mut self.entries.get_mut(&id)?.state {
            State::Queued(waiter) | State::Sent(waiter) => Some(waiter),
            State::Cancelled { .. } => None,
        }
    }

    /// Notes that the server has got further with a request, and gives who wants to hear that.
    pub fn note_progress(&mut self, id: i64) -> Option<Arc<dyn Listener>> {
        match &mut self.entries.get_mut(&id)?.state {
            State::Queued(_) => None,
            State::Sent(waiter) => {
                waiter.clock.note_activity();
                waiter.listener.clone()
            }
            State::Cancelled { until } => {
                *until = Instant::now() + CANCELLED_LIFETIME;
                None
            }
        }
    }

    /// The id of the call that waits for its answer, if there is exactly one.
    pub fn only_call(&self) -> Option<i64> {
        let mut calls = self.sent_calls();
        let (id, ..) = calls.next()?;
        calls.next().is_none().then_some(id)
    }

    /// Whom a server's message is for, or why it is for nobody.
    ///
    /// `cause` is the request whose HTTP response carried the message. Without one, the message
    /// names no call. It is then for the caller of every call that may be running, if there is one.
    pub fn audience(&self, cause: Option<i64>) -> Result<Audience, &'static str> {
        if let Some(id) = cause {
            return match self.entries.get(&id).map(|entry| &entry.state) {
                Some(State::Sent(waiter)) => Ok(waiter.audience(vec![id])),
                _ => Err(NO_CALL),
            };
        }
        let (_, caller, newest) = self.sent_calls().next_back().ok_or(NO_CALL)?;
        if self.sent_calls().any(|(_, other, _)| other != caller) {
            return Err(SEVERAL_CALLERS);
        }
        let now = Instant::now();
        let is_anothers = |entry: &Entry| {
            entry.is_cancelled() && entry.caller != Some(caller) && !entry.has_expired(now)
        };
        if self.overflow_until > Some(now) || self.entries.values().any(|entry| is_anothers(entry))
        {
            return Err(CANCELLED_CALL);
        }
        Ok(newest.audience(self.sent_calls().map(|(id, ..)| id).collect()))
    }

    fn sent_calls(&self) -> impl DoubleEndedIterator<Item = (i64, CallerId, &Waiter)> {
        self.entries
            .iter()
            .filter_map(|(id, entry)| match &entry.state {
                State::Sent(waiter) => Some((*id, entry.caller?, waiter)),
                _ => None,
            })
    }
}

impl Entry {
    fn is_cancelled(&self) -> bool {
        matches!(self.state, State::Cancelled { .. })
    }

    fn has_expired(&self, now: Instant) -> bool {
        matches!(self.state, State::Cancelled { until } if until <= now)
    }
}

impl Waiter {
    fn audience(&self, requests: Vec<i64>) -> Audience {
        Audience {
            listener: self.listener.clone().unwrap_or_else(|| Arc::new(())),
            requests,
        }
    }
}
