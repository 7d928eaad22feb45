//! The gateway over streamable HTTP: connections, routes and the drain.

mod access;
mod connections;
mod endpoint;
mod reply;
mod sessions;

use std::convert::Infallible;
use std::error::Error;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Buf;
use futures_util::future::Abortable;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use mcpier_protocol::server::{Payload, Server};
use tokio::net::TcpListener;
use tokio::task::{JoinSet, yield_now};
use tokio::time::{interval, sleep};

pub use self::access::{Access, TOKEN_VARIABLE, token};
use self::connections::{Connection, Connections, Responding, Socket};
use self::endpoint::Endpoint;
use self::reply::{Rejection, Reply};
use super::service::GatewayService;

/// More than the requests and streams that may be under way, so that some connection is idle.
const MAX_CONNECTIONS: usize = 5000;
const MAX_HEAD_BYTES: usize = 64 * 1024;
/// How long a connection may go without a request. Proxies give up an idle one sooner.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
/// How long to wait when the system has no more file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(10);
const SWEEP_INTERVAL: Duration = Duration::from_secs(5);

struct HttpServer {
    server: Arc<Server<GatewayService>>,
    access: Access,
    endpoint: Arc<Endpoint>,
}

pub(super) async fn serve(
    server: Arc<Server<GatewayService>>,
    listener: TcpListener,
    access: Access,
) {
    let http = Arc::new(HttpServer {
        endpoint: Endpoint::new(server.clone()),
        server,
        access,
    });
    let connections = Arc::new(Connections::default());
    let mut tasks = JoinSet::new();
    let mut sweeps = interval(SWEEP_INTERVAL);
    loop {
        tokio::select! {
            () = http.server.closing.cancelled() => break,
            Some(_) = tasks.join_next() => {}
            _ = sweeps.tick() => {
                connections.close_stalled();
                http.endpoint.forget_idle_sessions();
            }
            accepted = listener.accept(), if tasks.len() <= MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => {
                    if tasks.len() == MAX_CONNECTIONS {
                        connections.close_idlest();
                    }
                    // Without this, a small answer can wait 40 ms for an acknowledgement.
                    let _ = stream.set_nodelay(true);
                    let (socket, closed) = connections.open(stream);
                    tasks.spawn(Abortable::new(http.clone().serve_connection(socket), closed));
                    // A burst of new connections then waits in the backlog, not ahead of open ones.
                    yield_now().await;
                }
                Err(_) => {
                    connections.close_idlest();
                    sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }
    drop(listener);
    while tasks.join_next().await.is_some() {}
}

impl HttpServer {
    async fn serve_connection(self: Arc<Self>, socket: Socket) {
        let connection = socket.connection.clone();
        let service = service_fn(|request| async {
            Ok::<_, Infallible>(self.respond(request, &connection).await)
        });
        let mut builder = http1::Builder::new();
        builder
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE_TIMEOUT)
            .max_header_size(MAX_HEAD_BYTES)
            .max_buf_size(2 * MAX_HEAD_BYTES);
        let mut serving = pin!(builder.serve_connection(TokioIo::new(socket), service));
        tokio::select! {
            biased;
            _ = &mut serving => return,
            () = self.server.closing.cancelled() => serving.as_mut().graceful_shutdown(),
        }
        let _ = serving.await;
    }

    async fn respond(
        &self,
        request: Request<Incoming>,
        connection: &Connection,
    ) -> Response<impl Body<Data = Payload, Error = Box<dyn Error + Send + Sync>> + use<>> {
        let reply = self
            .route(request, connection)
            .await
            .unwrap_or_else(|rejection| {
                let metrics = self.server.service.metrics();
                metrics.count_rejection(rejection.status.as_u16());
                rejection.into_reply()
            });
        let responding = Responding::new(connection.clone());
        reply.map(|body| {
            body.inspect_frame(move |frame| {
                responding.note_queued(frame.data_ref().map_or(0, Buf::remaining));
            })
        })
    }

    async fn route(
        &self,
        request: Request<Incoming>,
        connection: &Connection,
    ) -> Result<Reply, Rejection> {
        let path = request.uri().path().trim_end_matches('/');
        // A load balancer's probe has no token, and often no usual name for us.
        if path == "/healthz" {
            return self.health();
        }
        let host = self.server.service.routes().session().host();
        self.access.check(request.headers(), host)?;
        match (request.method(), path) {
            (&Method::POST, "/mcp") => self.endpoint.post(request, connection).await,
            (&Method::GET, "/mcp") => self.endpoint.open_stream(request.headers()),
            (&Method::DELETE, "/mcp") => self.endpoint.end_session(request.headers()),
            (_, "/mcp") => Err(Rejection::only_post()),
            (_, "/metrics") => Ok(reply::text(self.server.service.render_metrics())),
            _ => Err(Rejection::new(
                StatusCode::NOT_FOUND,
                "There is nothing here; the MCP endpoint is /mcp",
            )),
        }
    }

    fn health(&self) -> Result<Reply, Rejection> {
        if self.server.is_ready() {
            return Ok(reply::text("ok\n".to_owned()));
        }
        let message = "The gateway is full, or is stopping";
        Err(Rejection::new(StatusCode::SERVICE_UNAVAILABLE, message))
    }
}
