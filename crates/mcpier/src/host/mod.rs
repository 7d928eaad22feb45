//! The host, which holds the servers, and the [`Session`] through which each caller uses them.
//!
//! ```no_run
//! use mcpier::host::{Caller, Host, Unruled};
//! use mcpier::protocol::ToolResult;
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let host = Host::builder(mcpier::Environment::from_process()?).build()?;
//! let session = host.session(Caller::new("example", Unruled::Run));
//! let arguments = serde_json::json!({"pattern": "TODO"}).into();
//! let result = session.call("workspace", "Grep", arguments).await?;
//! println!("{:?}", ToolResult::read(&result).content);
//! # Ok(())
//! # }
//! ```

mod audit;
mod backend;
mod builder;
mod entry;
mod error;
mod log;
mod pins;
mod pool;
mod quotas;
mod record;
mod reload;
mod server;
mod session;
mod shared;
mod snapshot;
mod state;
mod tool_server;
mod type_map;

use std::fmt;
use std::sync::Arc;

use futures_util::future::join_all;
use mcpier_protocol::Json;
use tokio::sync::broadcast;

use self::audit::AuditLog;
pub use self::audit::AuditQuery;
pub use self::builder::HostBuilder;
pub use self::error::{Fault, FaultCause, HostError, Problem, ProcessReport, Refusal, Subject};
pub use self::log::{Log, LogReader};
pub use self::pins::{LockfileUpdate, SkippedServer};
#[doc(hidden)]
pub use self::pool::Pool;
pub(crate) use self::record::{CallRecord, Outcome, Recorder};
use self::reload::LiveConfig;
use self::server::{ServerHandle, no_login};
pub use self::server::{Subscription, Wait};
use self::session::SharedCatalogs;
pub use self::session::{
    Action, Approver, Caller, Consent, Explanation, Gathered, Reason, Session, ToolRequest, Unruled,
};
pub(crate) use self::session::{GatewayPolicy, ModelCall, Reply, Request};
use self::shared::Shared;
use self::snapshot::Snapshot;
pub use self::state::{Event, ServerState, Status};
pub use self::tool_server::ToolServer;
use crate::Environment;
use crate::auth::{self, Browser};
use crate::config::{Config, ConfigError};

/// A person's and a project's servers. Each starts on first use.
///
/// The host follows changes to its config and lockfiles by itself. Clones share everything, and the
/// servers' processes end when the last one is dropped.
#[derive(Clone)]
pub struct Host(Arc<Inner>);

struct Inner {
    shared: Arc<Shared>,
    config: Arc<LiveConfig>,
    catalogs: SharedCatalogs,
    audit: Arc<AuditLog>,
}

impl Host {
    /// Starts describing a host that lives in `environment`.
    pub fn builder(environment: Environment) -> HostBuilder {
        HostBuilder::new(environment)
    }

    fn new(shared: Shared, config: Config) -> Self {
        let shared = Arc::new(shared);
        let audit = AuditLog::new(&shared, &config);
        Self(Arc::new(Inner {
            config: LiveConfig::new(config, shared.clone()),
            shared,
            catalogs: SharedCatalogs::default(),
            audit,
        }))
    }

    /// Opens a session, which is the only way to list, call or read what the servers offer.
    pub fn session(&self, caller: Caller) -> Session {
        Session::new(self.clone(), caller)
    }

    /// Makes one call, in a [`session`](Self::session) of its own.
    pub async fn call(
        &self,
        server: &str,
        tool: &str,
        arguments: Json,
        caller: &Caller,
    ) -> Result<Json, HostError> {
        let session = self.session(caller.clone());
        session.call(server, tool, arguments).await
    }

    /// The surroundings that it was given.
    pub fn environment(&self) -> &Environment {
        &self.0.shared.environment
    }

    /// The config as it was last loaded.
    pub fn config(&self) -> Arc<Config> {
        self.snapshot().config().clone()
    }

    /// Every configured server as it is now. The built-in one is not among them.
    pub fn servers(&self) -> Vec<ServerState> {
        let snapshot = self.snapshot();
        let configured = snapshot.servers().filter(|server| server.is_configured());
        configured
            .map(|server| server.state(&self.0.shared))
            .collect()
    }

    /// One server as it is now.
    pub fn server(&self, name: &str) -> Result<ServerState, HostError> {
        Ok(self.snapshot().find(name)?.state(&self.0.shared))
    }

    /// Fails if there is no such server, or if it is off.
    pub fn check_enabled(&self, name: &str) -> Result<(), HostError> {
        self.snapshot().enabled(name)?;
        Ok(())
    }

    /// Tells of changes from now on. A receiver that lags should read [`servers`](Self::servers).
    pub fn events(&self) -> broadcast::Receiver<Event> {
        self.0.shared.events.subscribe()
    }

    /// The error's message, with the program's [hint](HostBuilder::hints) if it has one.
    pub fn describe(&self, error: &HostError) -> String {
        self.with_hint(error, Problem::Error(error))
    }

    /// `message`, followed by the program's hint for `problem` if it has one.
    pub(crate) fn with_hint(&self, message: impl fmt::Display, problem: Problem<'_>) -> String {
        self.0.shared.with_hint(message, problem)
    }

    /// Connects to a server, unless it is connected already.
    pub async fn connect(&self, name: &str) -> Result<(), HostError> {
        let server = self.snapshot().enabled(name)?.clone();
        server.backend().connect().await?;
        Ok(())
    }

    /// Connects to every enabled server at once, and returns when each has a status.
    pub async fn connect_all(&self) {
        let snapshot = self.snapshot();
        let enabled = snapshot.servers().filter(|server| server.is_enabled());
        join_all(enabled.map(|server| server.backend().connect())).await;
    }

    /// Ends a server's process, also in the daemon, and starts it from the config as it is now.
    pub async fn reconnect(&self, name: &str) -> Result<(), HostError> {
        let host = self.clone();
        // If the reload fails, the last config stays, and the poller says why.
        let _ = tokio::task::spawn_blocking(move || host.reload()).await;
        let server = self.snapshot().enabled(name)?.clone();
        if let Some(handle) = server.backend().handle() {
            handle.stop().await;
        }
        self.connect(name).await
    }

    /// Turns `NAME`, `NAME.TOOL` or `all` on or off for this project, and saves the choice.
    ///
    /// This blocks while another program holds the lock on the file.
    pub fn set_enabled(&self, target: &str, enabled: bool) -> Result<(), ConfigError> {
        let config = self.config();
        if enabled {
            config.editor().enable(target)?;
        } else {
            config.editor().disable(target)?;
        }
        self.0.config.reload(Config::reload_in_background)
    }

    /// Runs `edit`, which changes the config's files, off the runtime's thread, and then reloads.
    pub async fn edit<T: Send + 'static>(
        &self,
        edit: impl FnOnce(&Config) -> Result<T, ConfigError> + Send + 'static,
    ) -> Result<T, ConfigError> {
        let host = self.clone();
        let task = tokio::task::spawn_blocking(move || {
            let outcome = edit(&host.config())?;
            host.0.config.reload(Config::reload_in_background)?;
            Ok(outcome)
        });
        task.await
            .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }

    /// Reads the config again at once, for a caller that has just changed it. This blocks.
    ///
    /// Servers that changed, left or were turned off stop, and the others run on.
    pub fn reload(&self) -> Result<(), ConfigError> {
        self.0.config.reload(Config::reload)
    }

    /// Takes in any change to the files now, which otherwise takes up to a second.
    pub async fn refresh(&self) {
        let config = self.0.config.clone();
        // If the reload panics, the last config stays.
        let _ = tokio::task::spawn_blocking(move || config.reload_if_outdated()).await;
    }

    /// Logs in to a remote server through `browser`. Its next use connects afresh.
    pub async fn login(&self, name: &str, browser: &dyn Browser) -> Result<(), HostError> {
        self.check_enabled(name)?;
        let handle = self.handle(name)?.ok_or_else(|| no_login(name))?;
        handle.login(browser).await
    }

    /// Revokes and forgets a remote server's tokens, and says whether there were any.
    pub async fn logout(&self, name: &str) -> Result<bool, HostError> {
        let handle = self.handle(name)?.ok_or_else(|| no_login(name))?;
        handle.logout().await
    }

    /// The log of a server's stderr, with secrets masked. The built-in server has none.
    pub fn server_log(&self, name: &str) -> Result<Log, HostError> {
        match self.handle(name)? {
            Some(handle) => Ok(handle.log()),
            None => Ok(Log::short(self.0.shared.logs_dir().join("workspace.log"))),
        }
    }

    /// Adds to a server's log what it wrote in the daemon while nobody was connected.
    #[doc(hidden)]
    pub async fn collect_output(&self, name: &str) {
        if self.check_enabled(name).is_ok()
            && let Ok(Some(handle)) = self.handle(name)
        {
            handle.collect_output().await;
        }
    }

    /// The log of calls, reads and prompts. An [`AuditQuery`] reads it as one record for each.
    pub fn audit_log(&self) -> Log {
        self.0.audit.flush();
        self.0.audit.log().clone()
    }

    /// Ends every connection politely. It does not wait for processes to exit: the watchdog does.
    pub async fn shutdown(&self) {
        let snapshot = self.snapshot();
        let handles = snapshot
            .servers()
            .filter_map(|server| server.backend().handle());
        join_all(handles.map(|handle| handle.shutdown())).await;
        auth::settle().await;
        self.0.audit.flush();
    }

    fn snapshot(&self) -> Arc<Snapshot> {
        self.0.config.snapshot()
    }

    fn handle(&self, name: &str) -> Result<Option<Arc<ServerHandle>>, HostError> {
        Ok(self.snapshot().find(name)?.backend().handle().cloned())
    }

    fn warn(&self, warning: String) {
        self.0.shared.announce(Event::Warning(warning));
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Host")
            .field("project", &self.config().project_root())
            .finish_non_exhaustive()
    }
}
