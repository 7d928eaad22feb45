//! The server's side of MCP, in both eras. Implement [`Service`], and put it in a [`Server`].
//!
//! A transport hands each request to [`Server::begin`] and sends what the [`Exchange`] yields;
//! [`stream::serve`] does that for lines of JSON. The service never learns how its client is
//! reached, or how the client's era asks a question.

mod changes;
mod client;
mod exchange;
mod limits;
mod peer;
mod profile;
mod request;
mod response;
pub mod stream;
mod suspended;

use std::sync::Arc;

use futures_util::{Stream, StreamExt};
use reqwest::header::HeaderMap;
use serde_json::json;
use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;

pub use self::changes::Change;
pub use self::client::ClientHandle;
use self::client::PendingQuestions;
use self::exchange::Work;
pub use self::exchange::{Exchange, Step};
pub use self::limits::{Admission, NotStarted};
use self::limits::{Kind, Quotas};
pub use self::peer::Peer;
pub use self::profile::Profile;
use self::request::ParsedRequest;
pub use self::request::{Request, check_header};
pub use self::response::{Payload, Response, with_cache_hints};
use self::suspended::SuspendedCalls;
use crate::fairness::{LARGE_VALUE_BYTES, on_own_thread};
use crate::jsonrpc::{Id, RpcError, code};
use crate::{
    BoxFuture, Era, Implementation, Json, LEGACY_REVISIONS, MODERN_REVISION, catch_panic, meta,
};

/// Keeps a resource among a [`Service`]'s changes, until it is dropped.
pub type SubscriptionGuard = Box<dyn Send + Sync>;

/// A request's result or error.
pub type Outcome = Result<Json, RpcError>;

/// What a server offers. [`Server`] handles the handshake, pings, log levels and cancellation.
pub trait Service: Send + Sync + 'static {
    /// Whether results go out exactly as they are, even without the `resultType` of the modern era.
    const IS_VERBATIM: bool = false;

    /// Describes the server, in answer to `initialize` or `server/discover`.
    fn greeting(&self, request: &Request) -> impl Future<Output = Greeting> + Send;

    /// Answers a request that is not about the connection itself. Dropping the future cancels it.
    fn answer(&self, request: Request) -> impl Future<Output = Outcome> + Send;

    /// Starts to report a resource among the [`changes`](Self::changes). The default refuses.
    fn subscribe(
        &self,
        _uri: &str,
        _request: &Request,
    ) -> impl Future<Output = Result<SubscriptionGuard, RpcError>> + Send {
        async { Err(RpcError::method_not_found("resources/subscribe")) }
    }

    /// The changes to lists and resources from now on. By default there are none.
    fn changes(&self) -> broadcast::Receiver<Change> {
        broadcast::Sender::new(1).subscribe()
    }
}

/// What a server says about itself.
pub struct Greeting {
    /// The server's name and version.
    pub implementation: Implementation,
    /// The `capabilities` object.
    pub capabilities: Json,
    /// Advice for a model that uses the server.
    pub instructions: Option<String>,
}

/// Speaks MCP for a [`Service`], to any number of clients.
pub struct Server<S> {
    /// What answers the requests.
    pub service: S,
    /// Cancel this to end everything that waits for a client or for a change.
    pub closing: CancellationToken,
    quotas: Quotas,
    questions: Arc<PendingQuestions>,
    suspended: Arc<SuspendedCalls>,
}

impl<S: Service> Server<S> {
    /// A server with no clients yet.
    pub fn new(service: S) -> Arc<Self> {
        let closing = CancellationToken::new();
        Arc::new(Self {
            service,
            quotas: Quotas::of_server(),
            questions: Arc::default(),
            suspended: SuspendedCalls::new(closing.clone()),
            closing,
        })
    }

    /// Starts on a request, or says why not.
    ///
    /// A request over HTTP has `headers`, and has no `peer` unless it is part of an HTTP session.
    pub fn begin(
        self: &Arc<Self>,
        peer: Option<&Arc<Peer>>,
        id: Id,
        method: String,
        params: Json,
        headers: Option<HeaderMap>,
    ) -> Result<Exchange, NotStarted> {
        let bytes = params.text().len() + method.len() + id.size();
        let mut parsed = ParsedRequest::parse(method, params, headers, peer.map(Arc::as_ref))
            .map_err(NotStarted::Malformed)?;
        let era = parsed.era;
        let notify = parsed.take_notify_options();
        let work = match self.suspended.resume(&parsed, &self.questions) {
            Some(work) => work,
            None => self.start(parsed, bytes, peer.cloned(), id.clone())?,
        };
        let suspended = self.suspended.clone();
        let mut exchange = Exchange::new(id, era, notify, work, peer, suspended);
        exchange.is_verbatim = S::IS_VERBATIM;
        Ok(exchange)
    }

    /// Counts a legacy client's standing stream, if there is room for one more.
    pub fn admit_stream(&self, peer: &Peer) -> Result<Admission, NotStarted> {
        self.quotas.admit(peer.quotas(), Kind::Stream, 0)
    }

    /// Whether a new request would be taken.
    pub fn is_ready(&self) -> bool {
        !self.closing.is_cancelled() && !self.quotas.is_full()
    }

    /// Takes a client's response to one of our questions, unless another client was asked.
    pub fn receive_answer(&self, peer: Option<&Peer>, id: Option<Id>, outcome: Outcome) {
        if let Some(Id::Text(id)) = id
            && self.questions.was_put_to(&id, peer.map(Peer::caller))
        {
            self.questions.answer(&id, outcome);
        }
    }

    /// The encoded change notifications for a legacy client. It gets none before its handshake.
    pub fn notifications(&self, peer: Arc<Peer>) -> impl Stream<Item = Vec<u8>> + Send + use<S> {
        self.changes()
            .filter(move |change| std::future::ready(peer.wants(change)))
            .map(|change| change.encode(json!({})))
    }

    fn changes(&self) -> impl Stream<Item = Change> + Send + use<S> {
        changes::stream(self.service.changes()).take_until(self.closing.clone().cancelled_owned())
    }

    fn start(
        self: &Arc<Self>,
        parsed: ParsedRequest,
        bytes: usize,
        peer: Option<Arc<Peer>>,
        id: Id,
    ) -> Result<Work, NotStarted> {
        let of_client = peer.as_deref().and_then(Peer::quotas);
        let admission = self
            .quotas
            .admit(of_client, Kind::of(&parsed.method), bytes)?;
        let questions = self.questions.clone();
        let caller = peer.as_deref().map(Peer::caller);
        let (client, interim) =
            ClientHandle::new(caller, parsed.era, parsed.capabilities(), questions);
        let request = parsed.into_request(client.clone());
        let resumable_method = suspended::resumable_method(&request.method);
        let server = self.clone();
        let mut future: BoxFuture<'static, Outcome> = Box::pin(async move {
            let outcome = if request.method == "tools/call" {
                catch_panic(server.service.answer(request)).await
            } else {
                // Boxed, so that a tool call's future does not carry the other methods' state.
                catch_panic(Box::pin(server.answer(peer.as_deref(), &id, request))).await
            };
            client.mark_finished();
            outcome.map_err(|panic| RpcError::new(code::INTERNAL_ERROR, panic.to_string()))?
        });
        if bytes > LARGE_VALUE_BYTES {
            future = Box::pin(on_own_thread(future));
        }
        Ok(Work {
            resumable_method,
            future,
            interim,
            admission,
        })
    }

    async fn answer(&self, peer: Option<&Peer>, id: &Id, request: Request) -> Outcome {
        match (request.era, request.method.as_str()) {
            (Era::Legacy, "initialize") | (Era::Modern, "server/discover") => {
                Ok(self.greet(&request).await)
            }
            (Era::Modern, "subscriptions/listen") => {
                changes::listen(&self.service, self.changes(), id, &request).await
            }
            (Era::Legacy, "ping") => Ok(Json::default()),
            (Era::Legacy, "logging/setLevel") => {
                let Some(level) = request.params.member("level") else {
                    return Err(RpcError::invalid_params("\"level\" is not a log level"));
                };
                if let Some(peer) = peer {
                    peer.set_log_level(level);
                }
                Ok(Json::default())
            }
            (Era::Legacy, "resources/subscribe") => {
                let uri = request.uri()?;
                let guard = self.service.subscribe(uri, &request).await?;
                if let Some(peer) = peer {
                    peer.subscribe(uri, guard)?;
                }
                Ok(Json::default())
            }
            (Era::Legacy, "resources/unsubscribe") => {
                let uri = request.uri()?;
                if let Some(peer) = peer {
                    peer.unsubscribe(uri);
                }
                Ok(Json::default())
            }
            _ => self.service.answer(request).await,
        }
    }

    async fn greet(&self, request: &Request) -> Json {
        let greeting = self.service.greeting(request).await;
        let identity = match request.era {
            Era::Modern => json!({
                "supportedVersions": [MODERN_REVISION],
                "_meta": {meta::SERVER_INFO: greeting.implementation},
            }),
            Era::Legacy => {
                let offered = request.params.member::<String>("protocolVersion");
                let known = offered
                    .as_deref()
                    .filter(|offered| LEGACY_REVISIONS.contains(offered));
                json!({
                    "protocolVersion": known.unwrap_or(LEGACY_REVISIONS[0]),
                    "serverInfo": greeting.implementation,
                })
            }
        };
        let mut result = Json::from(identity).with("capabilities", &greeting.capabilities);
        if let Some(instructions) = &greeting.instructions {
            result = result.with("instructions", instructions);
        }
        with_cache_hints(request.era, result)
    }
}

/// An id that cannot be guessed: 122 random bits, as hexadecimal digits.
pub fn random_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
