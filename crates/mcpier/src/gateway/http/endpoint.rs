//! `/mcp`. A request runs in its connection's task, and gets plain JSON unless there is more to send.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{HeaderMap, Request, StatusCode};
use mcpier_protocol::Era;
use mcpier_protocol::fairness::{LARGE_VALUE_BYTES, offload, take_turns};
use mcpier_protocol::headers::SESSION_ID;
use mcpier_protocol::jsonrpc::{Message, code};
use mcpier_protocol::server::stream::parse;
use mcpier_protocol::server::{Exchange, NotStarted, Peer, Response, Server, Step};
use tokio::time::timeout;

use super::connections::Connection;
use super::reply::{self, QUIET_TIME, Rejection, Reply};
use super::sessions::Sessions;
use crate::gateway::service::GatewayService;

const MAX_BODY_BYTES: usize = 16 * 1024 * 1024;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Endpoint {
    server: Arc<Server<GatewayService>>,
    sessions: Sessions,
}

/// What a body has started.
#[expect(
    clippy::large_enum_variant,
    reason = "nearly every body is one request"
)]
enum Started {
    Nothing,
    One {
        exchange: Exchange,
        /// The id of the session that this request begins.
        new_session: Option<HeaderValue>,
    },
    /// Revision 2025-03-26 allows several messages in one body.
    Batch(Vec<Exchange>),
}

impl Endpoint {
    pub fn new(server: Arc<Server<GatewayService>>) -> Arc<Self> {
        Arc::new(Self {
            server,
            sessions: Sessions::default(),
        })
    }

    pub async fn post(
        self: &Arc<Self>,
        request: Request<Incoming>,
        connection: &Connection,
    ) -> Result<Reply, Rejection> {
        let (head, body) = request.into_parts();
        let body = read_body(&head.headers, body).await?;
        let is_large = body.len() > LARGE_VALUE_BYTES;
        let endpoint = self.clone();
        let started = offload(is_large, move || endpoint.start(body, head.headers)).await?;
        connection.begin_request();
        match started {
            Started::Nothing => Ok(reply::empty(StatusCode::ACCEPTED)),
            Started::One {
                exchange,
                new_session,
            } => {
                let mut reply = reply_to(exchange).await;
                if let Some(id) = new_session {
                    reply.headers_mut().insert(SESSION_ID, id);
                }
                Ok(reply)
            }
            Started::Batch(exchanges) => {
                let lines = exchanges
                    .into_iter()
                    .map(|exchange| exchange.into_lines().boxed());
                Ok(reply::events(stream::select_all(lines)))
            }
        }
    }

    fn start(&self, body: Vec<u8>, headers: HeaderMap) -> Result<Started, Rejection> {
        let mut messages =
            parse(&body).map_err(|error| Rejection::of(None, NotStarted::Malformed(error)))?;
        drop(body);
        if messages.len() > 1 {
            return self.start_batch(messages, &headers);
        }
        let Some(message) = messages.pop() else {
            return Err(Rejection::new(
                StatusCode::BAD_REQUEST,
                "The batch is empty",
            ));
        };
        let is_handshake =
            matches!(&message, Message::Request { method, .. } if method == "initialize");
        let peer = if is_handshake {
            Some(Peer::among_others())
        } else {
            self.sessions.peer(&headers)?
        };
        let Some(exchange) = self.receive(message, peer.as_ref(), headers)? else {
            return Ok(Started::Nothing);
        };
        let profile = peer
            .filter(|_| is_handshake)
            .and_then(|peer| peer.profile());
        Ok(Started::One {
            exchange,
            new_session: profile.as_ref().map(Sessions::issue),
        })
    }

    fn start_batch(
        &self,
        messages: Vec<Message>,
        headers: &HeaderMap,
    ) -> Result<Started, Rejection> {
        let peer = self.sessions.peer(headers)?;
        let mut exchanges = Vec::new();
        for message in messages {
            exchanges.extend(self.receive(message, peer.as_ref(), headers.clone())?);
        }
        if exchanges.is_empty() {
            return Ok(Started::Nothing);
        }
        Ok(Started::Batch(exchanges))
    }

    /// Starts on a request. Any other message is taken even at a limit, since it may end a request.
    fn receive(
        &self,
        message: Message,
        peer: Option<&Arc<Peer>>,
        headers: HeaderMap,
    ) -> Result<Option<Exchange>, Rejection> {
        match message {
            Message::Request { id, method, params } => {
                let begun = self
                    .server
                    .begin(peer, id.clone(), method, params, Some(headers));
                return begun
                    .map(Some)
                    .map_err(|cause| Rejection::of(Some(id), cause));
            }
            Message::Notification { method, params } => {
                if let Some(peer) = peer {
                    peer.receive_notification(&method, &params);
                }
            }
            Message::Response { id, outcome } => {
                self.server
                    .receive_answer(peer.map(Arc::as_ref), id, outcome);
            }
        }
        Ok(None)
    }

    /// The standing stream on which a legacy client hears of changes.
    pub fn open_stream(&self, headers: &HeaderMap) -> Result<Reply, Rejection> {
        let (peer, ended) = self.sessions.replace_stream(headers)?;
        let admission = self.server.admit_stream(&peer);
        let admission = admission.map_err(|cause| Rejection::of(None, cause))?;
        let end = async move {
            ended.cancelled().await;
            drop(admission);
        };
        Ok(reply::events(
            self.server.notifications(peer).take_until(end),
        ))
    }

    pub fn end_session(&self, headers: &HeaderMap) -> Result<Reply, Rejection> {
        self.sessions.end(headers)?;
        Ok(reply::empty(StatusCode::OK))
    }

    pub fn forget_idle_sessions(&self) {
        self.sessions.forget_idle();
    }
}

async fn reply_to(mut exchange: Exchange) -> Reply {
    match timeout(QUIET_TIME, exchange.next()).await {
        Ok(Step::Response(response)) => reply::json(status_of(&response), response),
        Ok(Step::Interim(first)) => {
            reply::events(stream::iter([first]).chain(exchange.into_lines()))
        }
        Ok(Step::Done) | Err(_) => reply::events(exchange.into_lines()),
    }
}

async fn read_body(headers: &HeaderMap, mut body: Incoming) -> Result<Vec<u8>, Rejection> {
    // A web page can post a form or plain text anywhere, but not JSON.
    let kind = headers
        .get(CONTENT_TYPE)
        .and_then(|kind| kind.as_bytes().split(|byte| *byte == b';').next());
    if !kind.is_some_and(|kind| kind.trim_ascii().eq_ignore_ascii_case(b"application/json")) {
        return Err(Rejection::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "Send the header Content-Type: application/json",
        ));
    }
    let too_large = || {
        Rejection::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "The body is larger than the limit of 16 MiB",
        )
    };
    let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if announced > MAX_BODY_BYTES {
        return Err(too_large());
    }
    // Each chunk is copied as it comes, so that the body is never held twice.
    let mut bytes = Vec::with_capacity(announced);
    let reading = async {
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| {
                Rejection::new(
                    StatusCode::BAD_REQUEST,
                    format!("The body could not be read: {error}"),
                )
            })?;
            bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
            if bytes.len() > MAX_BODY_BYTES {
                return Err(too_large());
            }
            take_turns(bytes.len()).await;
        }
        Ok(bytes)
    };
    timeout(BODY_TIMEOUT, reading).await.unwrap_or_else(|_| {
        let message = "The body took more than a minute to arrive";
        Err(Rejection::new(StatusCode::REQUEST_TIMEOUT, message))
    })
}

/// The modern era repeats some errors in the status.
fn status_of(response: &Response) -> StatusCode {
    match response
        .outcome
        .as_ref()
        .err()
        .filter(|_| response.era == Era::Modern)
        .map(|error| error.code)
    {
        Some(code::METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
        Some(code::HEADER_MISMATCH | code::MISSING_CAPABILITY | code::UNSUPPORTED_VERSION) => {
            StatusCode::BAD_REQUEST
        }
        _ => StatusCode::OK,
    }
}
