//! What the daemon does for one caller, on any stream.

use std::sync::Arc;
use std::time::Duration;

use mcpier_protocol::lines::{self, Line, LineReader, LineSender, write_lines};
use mcpier_protocol::server::{self, stream};
use mcpier_protocol::{CallerId, Era};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::pool::ServerPool;
use super::pooled_server::PooledServer;
use super::process_key::ProcessKey;
use super::proxy::Proxy;
use super::socket::SocketFile;
use super::wire::{Hello, Notice, ProcessContext, Report, Request};

/// How long a caller gets to send its request, and to read its last lines once the daemon exits.
const CALLER_TIMEOUT: Duration = Duration::from_secs(5);
const QUEUE_LENGTH: usize = 1024;
const UPGRADED: &str = "mcpier was upgraded";

pub struct Handler {
    /// `None` for a daemon in memory.
    socket: Option<SocketFile>,
    build: String,
    context: ProcessContext,
    pool: ServerPool,
    /// Cancelled once the daemon takes no more callers. It exits when its last caller leaves.
    retired: CancellationToken,
}

impl Handler {
    pub fn new(
        socket: Option<SocketFile>,
        build: String,
        context: ProcessContext,
        pool: ServerPool,
    ) -> Arc<Self> {
        Arc::new(Self {
            socket,
            build,
            context,
            pool,
            retired: CancellationToken::new(),
        })
    }

    pub fn pool(&self) -> &ServerPool {
        &self.pool
    }

    pub fn has_socket(&self) -> bool {
        self.socket.as_ref().is_some_and(SocketFile::exists)
    }

    pub fn is_retired(&self) -> bool {
        self.retired.is_cancelled()
    }

    /// Takes no more callers, stops some servers, and then makes way for the next daemon.
    ///
    /// The socket goes last, so that the next daemon starts no server that is still exiting here.
    pub async fn retire(&self, reason: Option<&str>, should_stop: impl Fn(&PooledServer) -> bool) {
        self.retired.cancel();
        self.pool.stop(reason, should_stop).await;
        self.pool.restart_reasons().hand_over();
        if let Some(socket) = &self.socket {
            socket.remove();
        }
    }

    pub async fn serve(
        self: Arc<Self>,
        reader: impl AsyncRead + Unpin,
        writer: impl AsyncWrite + Send + Unpin + 'static,
    ) {
        let (output, queued) = lines::queue(QUEUE_LENGTH);
        let mut writing = tokio::spawn(write_lines(writer, queued));
        if let Some(last) = self.handle(LineReader::new(reader), &output).await {
            send_notices(&output, [last]).await;
        }
        drop(output);
        let _ = timeout(CALLER_TIMEOUT, &mut writing).await;
        writing.abort();
    }

    /// Handles a caller's request, and gives the last notice to send to the caller.
    async fn handle(
        &self,
        mut input: LineReader<impl AsyncRead + Unpin>,
        output: &LineSender,
    ) -> Option<Notice> {
        let Ok(Ok(Some(Line::Whole(line)))) = timeout(CALLER_TIMEOUT, input.next()).await else {
            return None;
        };
        let hello: Hello = serde_json::from_slice(line).ok()?;
        Some(match hello.request.parse() {
            Ok(Request::Report) => Notice::Report(self.report()),
            Ok(Request::Exit) => {
                self.retire(None, |_| true).await;
                Notice::Done
            }
            Ok(Request::Stop { project, server }) => {
                self.stop(&project, server.as_deref()).await;
                Notice::Done
            }
            Ok(Request::Collect(key)) => {
                send_notices(output, self.pool.take_output(&key)).await?;
                Notice::Done
            }
            _ if hello.context != self.context => Notice::Elsewhere,
            Ok(Request::Attach { key, last_era })
                if hello.build == self.build && !self.is_retired() =>
            {
                Notice::Ended(self.attach(*key, last_era, input, output).await?)
            }
            _ => {
                self.make_way_for_upgrade().await;
                Notice::Retired
            }
        })
    }

    fn report(&self) -> Report {
        let socket = self.socket.as_ref().map(SocketFile::path);
        Report {
            pid: std::process::id(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            socket: socket.map_or_else(String::new, |path| path.display().to_string()),
            servers: self.pool.report(),
        }
    }

    async fn stop(&self, project: &str, name: Option<&str>) {
        if let Some(name) = name {
            self.pool.restart_reasons().take((project, name));
        }
        let is_named = |server: &PooledServer| {
            let key = server.key();
            key.project == project && name.is_none_or(|name| key.name == name)
        };
        self.pool.stop(None, is_named).await;
    }

    /// Callers that are connected keep their servers until they are done. Later ones get new ones.
    async fn make_way_for_upgrade(&self) {
        for server in self.pool.live() {
            self.pool.restart_reasons().set(server.key(), UPGRADED);
        }
        let is_idle = |server: &PooledServer| server.monitor().idle_time().is_some();
        self.retire(Some(UPGRADED), is_idle).await;
    }

    /// Serves a caller until it leaves, which gives `None`, or its server ends, which gives why.
    async fn attach(
        &self,
        key: ProcessKey,
        last_era: Option<Era>,
        input: LineReader<impl AsyncRead + Unpin>,
        output: &LineSender,
    ) -> Option<String> {
        send_notices(output, [Notice::Accepted]).await?;
        send_notices(output, self.pool.take_ended_output(&key)).await?;
        let caller = CallerId::unique();
        let lease = self.pool.acquire(key, last_era, caller, output.clone());
        let server = &lease.server;
        if let Some(reason) = server.restart_reason() {
            send_notices(output, [Notice::Restarted(reason.to_owned())]).await?;
        }
        let end_reason = tokio::select! {
            biased;
            () = server.stopped() => "the server was stopped".to_owned(),
            end_reason = relay(server, caller, input, output) => end_reason?,
        };
        // After a flood of output, the lines that say why the server ended are still waiting.
        send_notices(output, server.monitor().take_backlog()).await?;
        send_notices(output, [server.monitor().last_lines()]).await?;
        Some(end_reason)
    }
}

/// Waits for the server to start, and then passes MCP between it and the caller.
async fn relay(
    pooled: &Arc<PooledServer>,
    caller: CallerId,
    mut input: LineReader<impl AsyncRead + Unpin>,
    output: &LineSender,
) -> Option<String> {
    let client = tokio::select! {
        biased;
        started = pooled.started() => match started {
            Ok(client) => client,
            Err(reason) => return Some(reason.clone()),
        },
        // A caller sends nothing before the server is ready, so this caller has given up.
        _ = input.next() => return None,
    };
    send_notices(output, [Notice::Ready(client.info().revision.clone())]).await?;
    let proxy = server::Server::new(Proxy::new(pooled.clone(), caller));
    let ended = async {
        client.ended().await;
        // Lets a response that came just before the end go out first.
        tokio::task::yield_now().await;
    };
    tokio::select! {
        () = stream::serve(proxy, input, output.clone(), Duration::ZERO) => None,
        () = ended => client.end_reason(),
    }
}

/// Gives `None` if the caller has left, or does not read.
async fn send_notices(
    output: &LineSender,
    notices: impl IntoIterator<Item = Notice>,
) -> Option<()> {
    for notice in notices {
        let sent = timeout(CALLER_TIMEOUT, output.send(notice.encode())).await;
        sent.ok()?.ok()?;
    }
    Some(())
}
