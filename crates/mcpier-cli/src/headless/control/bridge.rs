//! Servers that run in the client's process. Their MCP messages travel as `mcp_message` requests.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use mcpier::protocol::jsonrpc::{self, Id, Message, RpcError, code};
use mcpier::protocol::lines::{self, Line, LineReader, LineSender, write_lines};
use mcpier::protocol::{Json, lock};
use tokio::io::DuplexStream;

use super::peer::Peer;
use super::tasks::Tasks;
use super::wire::from_client::McpMessage;

/// The host's latest connection to each of the client's servers.
#[derive(Clone)]
pub struct Bridge {
    peer: Peer,
    connections: Arc<Mutex<HashMap<String, LineSender>>>,
}

impl Bridge {
    pub fn new(peer: Peer) -> Self {
        Self {
            peer,
            connections: Arc::default(),
        }
    }

    /// Stands in for `server` on one connection of the host's, until the host closes it.
    pub async fn serve(self, server: String, stream: DuplexStream) {
        let (reader, writer) = tokio::io::split(stream);
        let (to_host, queued) = lines::queue(super::QUEUE_LENGTH);
        lock(&self.connections).insert(server.clone(), to_host.clone());
        tokio::spawn(write_lines(writer, queued));
        let mut lines = LineReader::with_limit(reader, usize::MAX);
        let mut relays = Tasks::new();
        loop {
            let line = tokio::select! {
                Some(()) = relays.reap() => continue,
                line = lines.next() => line,
            };
            let Ok(Some(Line::Whole(line))) = line else {
                return;
            };
            let Ok(message) = serde_json::from_slice::<Json>(line) else {
                continue;
            };
            let id = match Message::parse(message.text()) {
                Ok(Message::Request { id, .. }) => Some(id),
                // A server does not answer a cancelled request, so we must stop waiting.
                Ok(Message::Notification { method, params })
                    if method == "notifications/cancelled" =>
                {
                    if let Some(id) = params.member("requestId") {
                        relays.cancel(&id);
                    }
                    None
                }
                _ => None,
            };
            let request = McpMessage {
                server_name: server.clone(),
                message,
            };
            relays.spawn(
                id.clone(),
                relay(self.peer.clone(), request, id, to_host.clone()),
            );
        }
    }

    /// Passes on what a server says of its own accord, such as that its tools have changed.
    pub async fn deliver(&self, server: &str, message: &Json) {
        let connection = lock(&self.connections).get(server).cloned();
        // A message that comes before or after the host's connection is dropped.
        if let Some(to_host) = connection {
            let _ = to_host.send(jsonrpc::one_line(message, 0)).await;
        }
    }
}

/// Sends one message to the client's server. If the message has an `id`, the host gets a response.
async fn relay(peer: Peer, request: McpMessage, id: Option<Id>, to_host: LineSender) {
    let outcome = peer.request(request).await;
    let Some(id) = id else { return };
    let missing = || "the client's answer has no mcp_response".to_owned();
    let line = match outcome.and_then(|response| response.mcp_response.ok_or_else(missing)) {
        Ok(response) => jsonrpc::one_line(&response, response.text().len()),
        Err(reason) => {
            jsonrpc::response(Some(&id), Err(&RpcError::new(code::INTERNAL_ERROR, reason)))
        }
    };
    // The host may have closed the connection meanwhile.
    let _ = to_host.send(line).await;
}
