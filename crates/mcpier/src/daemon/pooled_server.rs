//! One process in the daemon, from its start to its exit.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use mcpier_protocol::lines::LineSender;
use mcpier_protocol::{CallerId, Client, ConnectOptions, Endpoint, Era, Launch, catch_panic};
use rustix::process::{Pid, test_kill_process};
use tokio::sync::SetOnce;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::monitor::Monitor;
use super::process_key::ProcessKey;
use super::restart_reasons::RestartReasons;
use super::wire::ServerReport;

/// Longer than a process can take to exit, since by then it has been killed.
const EXIT_TIMEOUT: Duration = Duration::from_secs(4);
const EXIT_POLL_INTERVAL: Duration = Duration::from_millis(2);

/// Gives the endpoint that starts a process.
pub type Launcher = Arc<dyn Fn(Launch) -> Endpoint + Send + Sync>;

pub struct PooledServer {
    key: ProcessKey,
    /// What became of the server's last process.
    restart_reason: Option<String>,
    /// The outcome of the one start, which all callers share.
    started: SetOnce<Result<Client, String>>,
    monitor: Arc<Monitor>,
    stopped: CancellationToken,
    exited: CancellationToken,
}

/// What a new process needs besides its key.
pub struct Start {
    pub launcher: Launcher,
    pub last_era: Option<Era>,
    /// Earlier processes of the same server, which may still hold its port or its lock file.
    pub predecessors: Vec<Arc<PooledServer>>,
    pub restart_reason: Option<String>,
    pub restart_reasons: Arc<RestartReasons>,
}

/// A caller's hold on a server. A server with a lease is not idle.
pub struct Lease {
    pub server: Arc<PooledServer>,
    caller: CallerId,
}

impl PooledServer {
    /// Starts the process in a task, so that one impatient caller does not cancel it for the others.
    pub fn start(key: ProcessKey, mut start: Start) -> Arc<Self> {
        let server = Arc::new(Self {
            key,
            restart_reason: start.restart_reason.take(),
            started: SetOnce::new(),
            monitor: Arc::new(Monitor::new()),
            stopped: CancellationToken::new(),
            exited: CancellationToken::new(),
        });
        tokio::spawn(server.clone().supervise(start));
        server
    }

    async fn supervise(self: Arc<Self>, start: Start) {
        let _exited = self.exited.drop_guard_ref();
        self.stopped.run_until_cancelled(self.run(start)).await;
        let _ = timeout(EXIT_TIMEOUT, self.close()).await;
    }

    /// Returns when the start has failed or the connection has ended.
    async fn run(&self, start: Start) {
        join_all(start.predecessors.iter().map(|earlier| earlier.exited())).await;
        drop(start.predecessors);
        let options = ConnectOptions {
            last_era: start.last_era,
            watch: true,
            observer: self.monitor.clone(),
            ..self.key.options()
        };
        let endpoint = (start.launcher)(self.key.launch());
        let outcome = match catch_panic(Client::connect(endpoint, &options)).await {
            Ok(outcome) => outcome.map_err(|error| error.to_string()),
            Err(panic) => Err(panic.to_string()),
        };
        let _ = self.started.set(outcome);
        let Some(client) = self.client() else {
            return;
        };

        // A daemon that is killed cannot say so, so this reason stands until there is another.
        start.restart_reasons.set(&self.key, "the daemon had ended");
        client.ended().await;
        let reason = client.end_reason().unwrap_or_default();
        start.restart_reasons.set(&self.key, &reason);
    }

    /// Ends the connection, and waits for the process to exit.
    async fn close(&self) {
        if let Some(client) = self.client() {
            client.close().await;
        }
        let pid = self.monitor.pid();
        let pid = pid.and_then(|pid| Pid::from_raw(pid.cast_signed()));
        while pid.is_some_and(|pid| test_kill_process(pid).is_ok()) {
            sleep(EXIT_POLL_INTERVAL).await;
        }
    }

    pub fn key(&self) -> &ProcessKey {
        &self.key
    }

    pub fn monitor(&self) -> &Monitor {
        &self.monitor
    }

    /// `None` until the process has started.
    pub fn client(&self) -> Option<&Client> {
        self.started.get()?.as_ref().ok()
    }

    /// Waits for the start. The error says why it failed.
    pub async fn started(&self) -> Result<&Client, &String> {
        self.started.wait().await.as_ref()
    }

    /// What became of the last process, for the callers that arrive before this one is ready.
    pub fn restart_reason(&self) -> Option<&str> {
        let is_starting = !self.started.initialized();
        self.restart_reason.as_deref().filter(|_| is_starting)
    }

    /// Whether the process is starting or running, and so can take another caller.
    pub fn is_live(&self) -> bool {
        let has_ended = match self.started.get() {
            Some(Ok(client)) => client.end_reason().is_some(),
            Some(Err(_)) => true,
            None => false,
        };
        !has_ended && !self.stopped.is_cancelled()
    }

    /// Why the process ended, if it was running and ended by itself.
    pub fn crash_reason(&self) -> Option<String> {
        let reason = self.client()?.end_reason();
        reason.filter(|_| !self.stopped.is_cancelled())
    }

    pub fn stop(&self) {
        self.stopped.cancel();
    }

    /// Resolves once [`stop`](Self::stop) has been called.
    pub async fn stopped(&self) {
        self.stopped.cancelled().await;
    }

    /// Resolves once the process is gone.
    pub async fn exited(&self) {
        self.exited.cancelled().await;
    }

    pub fn has_exited(&self) -> bool {
        self.exited.is_cancelled()
    }

    pub fn lease(self: &Arc<Self>, caller: CallerId, output: LineSender) -> Lease {
        self.monitor.add_caller(caller, output);
        Lease {
            server: self.clone(),
            caller,
        }
    }

    pub fn report(&self) -> Option<ServerReport> {
        Some(ServerReport {
            name: self.key.name.clone(),
            project: self.key.project.clone(),
            pid: self.monitor.pid()?,
            callers: self.monitor.callers(),
            idle_seconds: self.monitor.idle_time().unwrap_or_default().as_secs(),
        })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let server = &self.server;
        server.monitor.remove_caller(self.caller);
        // A start that all of its callers gave up on may be stuck, so the next caller gets a new one.
        if !server.started.initialized() && server.monitor.callers() == 0 {
            server.stop();
        }
    }
}
