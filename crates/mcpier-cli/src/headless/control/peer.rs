//! Writing to the client, and sending it requests.

use std::sync::{Arc, Mutex};

use mcpier::protocol::jsonrpc::one_line;
use mcpier::protocol::lines::LineSender;
use mcpier::protocol::{Json, lock};
use serde::Serialize;

use super::pending::{Outcome, PendingRequests};
use super::wire::frames::{ControlFrame, ErrorCode, Response};
use super::wire::{self, to_client};

/// The program at the other end of the channel.
#[derive(Clone)]
pub struct Peer(Arc<Mutex<State>>);

struct State {
    /// `None` once we have hung up.
    queue: Option<LineSender>,
    pending: PendingRequests,
}

impl Peer {
    pub fn new(queue: LineSender) -> Self {
        let state = State {
            queue: Some(queue),
            pending: PendingRequests::default(),
        };
        Self(Arc::new(Mutex::new(state)))
    }

    /// Queues a frame. A failure to write is ignored, since it stops the channel anyway.
    pub async fn send(&self, frame: &impl Serialize) {
        let queue = lock(&self.0).queue.clone();
        if let Some(queue) = queue {
            let _ = queue.send(one_line(frame, 0)).await;
        }
    }

    /// Responds to the client's request.
    pub async fn respond(&self, request_id: &str, outcome: Result<&Json, &anyhow::Error>) {
        let response = match outcome {
            Ok(response) => Response::Success {
                request_id,
                response,
            },
            Err(error) => Response::Error {
                request_id,
                error: crate::failure::message(error),
                code: ErrorCode::of(error),
            },
        };
        self.send(&ControlFrame::Response { response }).await;
    }

    /// Sends a request and waits for its response. Dropping the future cancels the request.
    pub async fn request<R: to_client::Request>(&self, request: R) -> Result<R::Response, String> {
        let closed = || "the client has closed its end of the channel".to_owned();
        let (id, outcome) = lock(&self.0).pending.add().ok_or_else(closed)?;
        let _guard = CancelOnDrop {
            peer: self,
            id: &id,
        };
        self.send(&ControlFrame::Request {
            request_id: &id,
            request: &request.to_json(),
        })
        .await;
        let response = outcome.await.map_err(|_| closed())??;
        wire::parse(&response).map_err(|error| format!("cannot use the response: {error}"))
    }

    /// Passes the client's response to its waiter. The response to a cancelled request is dropped.
    pub fn deliver(&self, id: &str, outcome: Outcome) {
        if let Some(waiter) = lock(&self.0).pending.remove(id) {
            let _ = waiter.send(outcome);
        }
    }

    /// Fails every request, now and later, since the client has stopped writing.
    pub fn fail_requests(&self) {
        lock(&self.0).pending.close();
    }

    /// Lets the writer end once it has written what is queued.
    pub fn hang_up(&self) {
        lock(&self.0).queue = None;
    }
}

/// Tells the client to stop working on a request that is still pending.
struct CancelOnDrop<'a> {
    peer: &'a Peer,
    id: &'a str,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        if lock(&self.peer.0).pending.remove(self.id).is_some() {
            let peer = self.peer.clone();
            let frame = Json::of(&ControlFrame::Cancel {
                request_id: self.id,
            });
            tokio::spawn(async move { peer.send(&frame).await });
        }
    }
}
