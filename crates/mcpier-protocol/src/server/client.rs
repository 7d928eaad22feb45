//! The way from a running request back to its client.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use tokio::sync::{mpsc, oneshot};

use super::profile::ClientCapabilities;
use super::{Outcome, random_id};
use crate::jsonrpc::{self, RpcError, code};
use crate::{Answer, BoxFuture, CallerId, Era, Json, Listener, Progress, Question, lock};

/// How many messages may wait for a client that is not reading. More progress and logs are dropped.
const QUEUE_LENGTH: usize = 1024;
const QUEUE_BYTES: usize = 128 * 1024;
/// How long a question stays open after the exchange that carried it is over.
pub(super) const ANSWER_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// What a request sends to its client before the response.
pub(super) enum Interim {
    Progress(Progress),
    Log(Json),
    Question {
        id: String,
        method: &'static str,
        params: Json,
    },
    /// Already encoded.
    Notification(Vec<u8>),
}

impl Interim {
    /// The size of a message that may be dropped. Any other waits for room instead.
    fn droppable_bytes(&self) -> usize {
        match self {
            Self::Progress(progress) => progress.message.as_ref().map_or(0, String::len),
            Self::Log(entry) => entry.text().len(),
            Self::Question { .. } | Self::Notification(_) => 0,
        }
    }
}

/// The messages that wait for a request's client.
pub(super) struct InterimQueue {
    messages: mpsc::Receiver<Interim>,
    bytes: Arc<AtomicUsize>,
}

impl InterimQueue {
    /// This is cancel safe.
    pub async fn recv(&mut self) -> Option<Interim> {
        let message = self.messages.recv().await?;
        self.bytes
            .fetch_sub(message.droppable_bytes(), Ordering::Relaxed);
        Some(message)
    }
}

/// The questions that await an answer, by an id that cannot be guessed.
#[derive(Default)]
pub(super) struct PendingQuestions(Mutex<HashMap<String, PendingQuestion>>);

struct PendingQuestion {
    /// The only client that may answer. `None` for a request that was part of no session.
    asked: Option<CallerId>,
    answer: oneshot::Sender<Outcome>,
}

impl PendingQuestions {
    fn insert(&self, id: String, asked: Option<CallerId>) -> oneshot::Receiver<Outcome> {
        let (answer, receiver) = oneshot::channel();
        lock(&self.0).insert(id, PendingQuestion { asked, answer });
        receiver
    }

    fn remove(&self, id: &str) -> Option<PendingQuestion> {
        lock(&self.0).remove(id)
    }

    /// Whether question `id` is open, and was put to `client`.
    pub fn was_put_to(&self, id: &str, client: Option<CallerId>) -> bool {
        let questions = lock(&self.0);
        questions.get(id).is_some_and(|open| open.asked == client)
    }

    pub fn answer(&self, id: &str, outcome: Outcome) {
        if let Some(question) = self.remove(id) {
            let _ = question.answer.send(outcome);
        }
    }
}

/// The client of one request. As a [`Listener`], it passes on progress, logs and questions.
pub struct ClientHandle {
    peer: Option<CallerId>,
    era: Era,
    capabilities: ClientCapabilities,
    questions: Arc<PendingQuestions>,
    queue: mpsc::Sender<Interim>,
    queued_bytes: Arc<AtomicUsize>,
    /// Whether the request ran to its end. A cancelled request never does.
    finished: AtomicBool,
}

impl ClientHandle {
    pub(super) fn new(
        peer: Option<CallerId>,
        era: Era,
        capabilities: ClientCapabilities,
        questions: Arc<PendingQuestions>,
    ) -> (Arc<Self>, InterimQueue) {
        let (queue, messages) = mpsc::channel(QUEUE_LENGTH);
        let interim = InterimQueue {
            messages,
            bytes: Arc::default(),
        };
        let handle = Self {
            peer,
            era,
            capabilities,
            questions,
            queue,
            queued_bytes: interim.bytes.clone(),
            finished: AtomicBool::new(false),
        };
        (Arc::new(handle), interim)
    }

    pub(super) fn mark_finished(&self) {
        self.finished.store(true, Ordering::Relaxed);
    }

    /// Whether the client can show its user a form.
    pub fn supports_forms(&self) -> bool {
        self.capabilities.form
    }

    pub(super) async fn notify(&self, notification: Vec<u8>) {
        let _ = self.queue.send(Interim::Notification(notification)).await;
    }

    /// Queues a message, unless the client has fallen behind.
    fn offer(&self, message: Interim) {
        if self.queued_bytes.load(Ordering::Relaxed) < QUEUE_BYTES
            && let Ok(place) = self.queue.try_reserve()
        {
            self.queued_bytes
                .fetch_add(message.droppable_bytes(), Ordering::Relaxed);
            place.send(message);
        }
    }

    /// Asks the client's user a question. `params` are those of `elicitation/create`.
    pub async fn ask_user(&self, params: Json) -> Answer {
        match self.ask("elicitation/create", params).await {
            Ok(result) => Answer::read(&result),
            Err(error) => Answer::Unasked(error.message),
        }
    }

    async fn ask(&self, method: &'static str, params: Json) -> Outcome {
        let client_gone = || RpcError::new(code::INTERNAL_ERROR, "the client has gone");
        let id = random_id();
        let _guard = QuestionGuard {
            client: self,
            id: id.clone(),
        };
        let answer = self.questions.insert(id.clone(), self.peer);
        let question = Interim::Question { id, method, params };
        self.queue.send(question).await.map_err(|_| client_gone())?;
        tokio::select! {
            biased;
            answer = answer => answer.map_err(|_| client_gone())?,
            () = self.abandoned() => Err(client_gone()),
        }
    }

    /// Resolves when no answer can be expected any more.
    async fn abandoned(&self) {
        self.queue.closed().await;
        // A legacy server's question travels with the client's newest call. It may be about an
        // older call, so it outlives the newest one.
        if self.finished.load(Ordering::Relaxed) {
            tokio::time::sleep(ANSWER_TIMEOUT).await;
        }
    }
}

/// When dropped, withdraws its question if that has no answer yet.
struct QuestionGuard<'a> {
    client: &'a ClientHandle,
    id: String,
}

impl Drop for QuestionGuard<'_> {
    fn drop(&mut self) {
        let client = self.client;
        let was_pending = client.questions.remove(&self.id).is_some();
        if was_pending && client.era == Era::Legacy {
            let params = json!({"requestId": self.id});
            let cancellation = jsonrpc::notification("notifications/cancelled", &params);
            let _ = client.queue.try_send(Interim::Notification(cancellation));
        }
    }
}

impl Listener for ClientHandle {
    fn progress(&self, progress: Progress) {
        self.offer(Interim::Progress(progress));
    }

    fn log(&self, entry: &Json) {
        self.offer(Interim::Log(entry.clone()));
    }

    fn elicit(&self, question: Question) -> BoxFuture<'_, Answer> {
        Box::pin(async move {
            let is_url = question.url.is_some();
            let is_supported = if is_url {
                self.capabilities.url
            } else {
                self.capabilities.form
            };
            if !is_supported {
                let reason = "the client does not support this kind of elicitation";
                return Answer::Unasked(reason.to_owned());
            }
            let mut params = question.raw.members();
            // Only the legacy era gives a URL elicitation an id, and legacy clients require it.
            if is_url && self.era == Era::Legacy {
                params
                    .entry("elicitationId".to_owned())
                    .or_insert_with(|| Json::of(&random_id()));
            }
            self.ask_user(Json::of(&params)).await
        })
    }

    fn sample(&self, request: Json) -> BoxFuture<'_, Outcome> {
        const METHOD: &str = "sampling/createMessage";
        Box::pin(async move {
            if self.capabilities.sampling {
                self.ask(METHOD, request).await
            } else {
                Err(RpcError::method_not_found(METHOD))
            }
        })
    }
}
