//! Serving one client on lines of JSON, such as over stdio or a socket.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use tokio::io::AsyncRead;
use tokio::task::JoinSet;

use super::{Exchange, Peer, Response, Server, Service, Step};
use crate::jsonrpc::{Message, RpcError, code};
use crate::lines::{Line, LineReader, LineSender};
use crate::salvage::request_id;

/// While a client has this much left to read, its new requests are refused.
const MAX_UNREAD_BYTES: usize = 128 * 1024 * 1024;
/// The requests that are under way may add to that, up to this much. Later results are dropped.
const MAX_KEPT_BYTES: usize = 2 * MAX_UNREAD_BYTES;

/// Answers requests until the input ends or the server closes. It always leaves the server closed.
///
/// The requests that are under way by then get `drain_timeout` to finish.
pub async fn serve<S: Service>(
    server: Arc<Server<S>>,
    mut input: LineReader<impl AsyncRead + Unpin>,
    output: LineSender,
    drain_timeout: Duration,
) {
    let peer = Peer::sole();
    let mut tasks = JoinSet::new();
    let close_on_drop = server.closing.clone().drop_guard();
    tasks.spawn(forward(server.notifications(peer.clone()), output.clone()));
    while let Some(Ok(Some(line))) = server.closing.run_until_cancelled(input.next()).await {
        while tasks.try_join_next().is_some() {}
        let messages = match parse_line(line) {
            Ok(messages) => messages,
            Err(failure) => {
                let _ = output.send(failure.into_line()).await;
                continue;
            }
        };
        for message in messages {
            match message {
                Message::Request { id, .. } if output.unwritten_bytes() > MAX_UNREAD_BYTES => {
                    let message = "This client has 128 MiB of answers left to read; try again";
                    let error = RpcError::new(code::INTERNAL_ERROR, message);
                    let _ = output
                        .send(Response::failure(Some(id), error).into_line())
                        .await;
                }
                Message::Request { id, method, params } => {
                    match server.begin(Some(&peer), id.clone(), method, params, None) {
                        Ok(exchange) => {
                            tasks.spawn(answer(exchange, output.clone()));
                        }
                        Err(error) => {
                            let failure = Response::failure(Some(id), error.into());
                            let _ = output.send(failure.into_line()).await;
                        }
                    }
                }
                Message::Notification { method, params } => {
                    peer.receive_notification(&method, &params);
                }
                Message::Response { id, outcome } => {
                    server.receive_answer(Some(&peer), id, outcome)
                }
            }
        }
    }
    drop(close_on_drop);
    let drained = async { while tasks.join_next().await.is_some() {} };
    let _ = tokio::time::timeout(drain_timeout, drained).await;
}

fn parse_line(line: Line<'_>) -> Result<Vec<Message>, Response> {
    match line {
        Line::Whole(line) if line.trim_ascii().is_empty() => Ok(Vec::new()),
        Line::Whole(line) => parse(line).map_err(|error| Response::failure(None, error)),
        Line::TooLong(ends) => {
            // Without its id, the client could not tell which request has failed.
            let id = request_id(&String::from_utf8_lossy(ends));
            let error = RpcError::new(code::INVALID_REQUEST, "The message is larger than 64 MiB");
            Err(Response::failure(id, error))
        }
    }
}

/// Reads one message, or a batch of them.
pub fn parse(bytes: &[u8]) -> Result<Vec<Message>, RpcError> {
    let text = str::from_utf8(bytes)
        .map_err(|error| RpcError::new(code::PARSE_ERROR, format!("Not UTF-8: {error}")))?;
    Message::parse_batch(text.trim_start_matches('\u{feff}'))
}

async fn answer(mut exchange: Exchange, output: LineSender) {
    loop {
        let line = match exchange.next().await {
            Step::Interim(line) => line,
            Step::Response(response) if output.unwritten_bytes() > MAX_KEPT_BYTES => {
                let message = "The request was carried out, but its answer was dropped, \
                    since this client has 256 MiB of answers left to read";
                let error = RpcError::new(code::INTERNAL_ERROR, message);
                Response::failure(response.id, error).into_line()
            }
            Step::Response(response) => response.into_line(),
            Step::Done => return,
        };
        if output.send(line).await.is_err() {
            return;
        }
    }
}

async fn forward(lines: impl Stream<Item = Vec<u8>>, output: LineSender) {
    let mut lines = std::pin::pin!(lines);
    while let Some(line) = lines.next().await {
        if output.send(line).await.is_err() {
            break;
        }
    }
}
