//! One MCP server in front of all of a host's servers, for any MCP client.
//!
//! ```no_run
//! use mcpier::gateway::{Gateway, Offer};
//! use mcpier::host::Host;
//!
//! # async fn example(socket: tokio::net::TcpStream) -> Result<(), Box<dyn std::error::Error>> {
//! let host = Host::builder(mcpier::Environment::from_process()?).relay_sampling().build()?;
//! let (input, output) = socket.into_split();
//! Gateway::new(host, Offer::default())?.serve_stream(input, output, std::future::pending()).await?;
//! # Ok(())
//! # }
//! ```

mod calls;
mod changes;
mod http;
mod lists;
mod loops;
mod metrics;
mod pages;
mod resources;
mod routes;
mod search;
mod service;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use mcpier_protocol::Error;
use mcpier_protocol::jsonrpc::{RpcError, code};
use mcpier_protocol::lines::{self, LineReader, write_lines};
use mcpier_protocol::server::{self, Server};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;

pub use self::http::{Access, TOKEN_VARIABLE, token};
pub use self::loops::{StartedItself, host_environment};
use self::service::GatewayService;
use crate::host::{Host, HostError, Refusal, Session};

/// Our name, as a server and as a client.
const NAME: &str = "mcpier";
/// How long the requests under way get to finish, once the gateway takes no more.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(25);
/// How many messages may wait for a stream's client before the requests that make them have to.
const QUEUE_LENGTH: usize = 64;

/// What a gateway offers. By default that is all of every enabled server.
#[derive(Clone, Debug, Default)]
pub struct Offer {
    /// Only these servers. With exactly one, its tools and prompts keep their own names.
    pub servers: Vec<String>,
    /// A tool to search and a tool to call, in place of all the others.
    pub search: bool,
}

/// Offers a host's tools, resources and prompts under that host's rules.
///
/// Servers start on first use. Build the host in [`host_environment`].
pub struct Gateway(Arc<Server<GatewayService>>);

impl Gateway {
    /// Fails if `offer` names a server that does not exist or is off.
    pub fn new(host: Host, mut offer: Offer) -> Result<Self, HostError> {
        offer.servers.sort();
        offer.servers.dedup();
        for name in &offer.servers {
            host.check_enabled(name)?;
        }
        Ok(Self(Server::new(GatewayService::new(host, offer))))
    }

    /// The names of the servers that it offers.
    pub fn servers(&self) -> Vec<String> {
        self.0.service.routes().servers()
    }

    /// The session that clients' requests are made in, such as to [explain](Session::explain) one.
    pub fn session(&self) -> &Session {
        self.0.service.routes().session()
    }

    /// Serves one client on lines of JSON until its input ends or `stop` resolves, and then drains.
    pub async fn serve_stream(
        self,
        input: impl AsyncRead + Unpin,
        output: impl AsyncWrite + Unpin,
        stop: impl Future<Output = ()>,
    ) -> io::Result<()> {
        let (queue, queued) = lines::queue(QUEUE_LENGTH);
        let answering = async {
            let lines = LineReader::new(input);
            server::stream::serve(self.0.clone(), lines, queue, DRAIN_TIMEOUT).await;
            Ok(())
        };
        let serving = async {
            tokio::try_join!(answering, write_lines(output, queued))?;
            Ok(())
        };
        self.run(serving, stop).await.unwrap_or(Ok(()))
    }

    /// Serves streamable HTTP at `/mcp` until `stop` resolves, and then drains.
    ///
    /// It also answers at `/healthz` and `/metrics`.
    pub async fn serve_http(
        self,
        listener: TcpListener,
        access: Access,
        stop: impl Future<Output = ()>,
    ) {
        self.0.service.share();
        let serving = http::serve(self.0.clone(), listener, access);
        self.run(serving, stop).await;
    }

    /// `None` if `serving` was still not done when the time to drain ran out.
    async fn run<T>(
        &self,
        serving: impl Future<Output = T>,
        stop: impl Future<Output = ()>,
    ) -> Option<T> {
        let closing = async {
            stop.await;
            self.0.closing.cancel();
            tokio::time::sleep(DRAIN_TIMEOUT).await;
        };
        tokio::select! {
            biased;
            never = changes::follow_host(&self.0.service) => match never {},
            () = closing => None,
            outcome = serving => Some(outcome),
        }
    }
}

/// A server's own error as it was, and any other in our words.
fn rpc_error(host: &Host, error: HostError) -> RpcError {
    match error.refusal() {
        Some(Refusal::Invalid(error)) => return error.clone(),
        // The server is left out, so the name is as wrong as an unknown one.
        Some(Refusal::LeadsBack) => return RpcError::invalid_params(error.to_string()),
        _ => {}
    }
    match error {
        HostError::Request {
            error: Error::Rpc(error),
            ..
        } => error,
        HostError::UnknownServer { .. } | HostError::UnknownTool { .. } => {
            RpcError::invalid_params(error.to_string())
        }
        _ => RpcError::new(code::INTERNAL_ERROR, host.describe(&error)),
    }
}
