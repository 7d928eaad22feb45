//! Rust functions as the tools of a server that runs in the caller's process.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use mcpier_protocol::jsonrpc::RpcError;
use mcpier_protocol::lines::{self, LineReader, write_lines};
use mcpier_protocol::server::{self, Greeting, Outcome, Request, Server, Service};
use mcpier_protocol::{BoxFuture, Era, Implementation, Json, ToolResult, catch_panic};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};

/// How many responses may wait for a client that is not reading.
const QUEUE_LENGTH: usize = 64;
/// How long a modern client may cache the list of tools, which never changes while we serve it.
const LIST_TTL_MILLIS: u64 = 24 * 60 * 60 * 1000;

#[derive(Clone)]
struct RegisteredTool {
    definition: Value,
    handler: Arc<Handler>,
}

type Handler = dyn Fn(Json) -> BoxFuture<'static, Result<String, String>> + Send + Sync;

/// A server made of async functions. Its calls pass the gate like any other server's.
///
/// ```
/// use mcpier::host::ToolServer;
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Pair {
///     a: i64,
///     b: i64,
/// }
///
/// # fn example(builder: mcpier::host::HostBuilder) {
/// let calculator = ToolServer::new().tool("add", "Adds two integers", async |Pair { a, b }| {
///     a.checked_add(b).ok_or("the sum is too large")
/// });
/// let builder = builder.server("calculator", calculator);
/// # }
/// ```
#[derive(Clone, Default)]
pub struct ToolServer {
    tools: IndexMap<String, RegisteredTool>,
}

impl ToolServer {
    /// A server with no tools yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a tool whose schema is that of `A`.
    ///
    /// A string that `run` returns reaches the model as it is, and any other value as JSON. The
    /// model sees an error, a panic or arguments that do not fit as a failed call.
    pub fn tool<A, R, E, F>(
        mut self,
        name: &str,
        description: &str,
        run: impl Fn(A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: Serialize,
        E: Display,
        F: Future<Output = Result<R, E>> + Send + 'static,
    {
        let definition = json!({
            "name": name,
            "description": description,
            "inputSchema": schemars::schema_for!(A),
        });
        let handler: Arc<Handler> = Arc::new(move |arguments: Json| {
            let running = arguments
                .parse()
                .map(&run)
                .map_err(|error| format!("The arguments are wrong: {error}"));
            Box::pin(async {
                let value = running?.await.map_err(|error| error.to_string())?;
                let text = serde_json::to_string(&value).map_err(|error| error.to_string())?;
                Ok(serde_json::from_str(&text).unwrap_or(text))
            })
        });
        self.tools.insert(
            name.to_owned(),
            RegisteredTool {
                definition,
                handler,
            },
        );
        self
    }

    /// Marks the tool that was added last as read-only, which lets its calls run side by side.
    pub fn read_only(mut self) -> Self {
        if let Some((_, tool)) = self.tools.last_mut() {
            tool.definition["annotations"] = json!({"readOnlyHint": true});
        }
        self
    }

    /// Speaks MCP on `stream` until that closes. A cancelled call's future is dropped.
    pub async fn serve(self, stream: impl AsyncRead + AsyncWrite) {
        let (source, sink) = tokio::io::split(stream);
        let (output, queue) = lines::queue(QUEUE_LENGTH);
        let input = LineReader::new(source);
        let serving = server::stream::serve(Server::new(self), input, output, Duration::ZERO);
        let _ = tokio::join!(serving, write_lines(sink, queue));
    }

    fn list(&self, era: Era) -> Json {
        let tools: Vec<_> = self.tools.values().map(|tool| &tool.definition).collect();
        match era {
            Era::Legacy => json!({"tools": tools}).into(),
            Era::Modern => {
                json!({"tools": tools, "ttlMs": LIST_TTL_MILLIS, "cacheScope": "private"}).into()
            }
        }
    }

    async fn call(&self, request: &Request) -> Outcome {
        let Some(tool) = self.tools.get(request.name()?) else {
            return Err(RpcError::invalid_params("Unknown tool"));
        };
        // The handler is called inside the future, so that a panic in that call is caught too.
        let running = async { (tool.handler)(request.arguments()).await };
        Ok(match catch_panic(running).await {
            Ok(Ok(text)) => ToolResult::text(text),
            Ok(Err(reason)) => ToolResult::error(reason),
            Err(_) => ToolResult::error("The tool panicked."),
        })
    }
}

impl Service for ToolServer {
    async fn greeting(&self, _request: &Request) -> Greeting {
        Greeting {
            implementation: Implementation {
                name: "mcpier-in-process".to_owned(),
                version: env!("CARGO_PKG_VERSION").to_owned(),
            },
            capabilities: json!({"tools": {}}).into(),
            instructions: None,
        }
    }

    async fn answer(&self, request: Request) -> Outcome {
        match request.method.as_str() {
            "tools/list" => Ok(self.list(request.era)),
            "tools/call" => self.call(&request).await,
            other => Err(RpcError::method_not_found(other)),
        }
    }
}

#[cfg(test)]
mod tests {
    use mcpier_protocol::{Client, ConnectOptions, Endpoint, RequestOptions, Tool};

    use super::*;

    #[derive(serde::Deserialize, JsonSchema)]
    struct Word {
        word: String,
    }

    #[tokio::test]
    async fn a_tool_server_answers_in_both_eras_and_ends_with_its_stream() {
        for era in [Era::Legacy, Era::Modern] {
            let echo = async |Word { word }| Ok::<_, String>(word);
            let (ours, theirs) = tokio::io::duplex(1024);
            let serving = tokio::spawn(ToolServer::new().tool("echo", "", echo).serve(theirs));
            let options = ConnectOptions {
                last_era: Some(era),
                ..ConnectOptions::default()
            };
            let client = Client::connect(Endpoint::stream(ours), &options)
                .await
                .unwrap();
            assert_eq!(client.info().era, era);

            let options = RequestOptions::default();
            let tools = client.list::<Tool>(&options).await.unwrap().items;
            let call = |arguments: Value| client.call_tool(&tools[0], arguments.into(), &options);
            let result = ToolResult::read(&call(json!({"word": "hi"})).await.unwrap());
            assert_eq!(
                result.content,
                [mcpier_protocol::Content::Text("hi".to_owned())]
            );
            assert!(!result.is_error);
            assert!(ToolResult::reports_error(&call(json!({})).await.unwrap()));

            drop(client);
            serving.await.unwrap();
        }
    }
}
