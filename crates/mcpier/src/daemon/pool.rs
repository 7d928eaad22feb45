//! The daemon's servers.

use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use mcpier_protocol::lines::LineSender;
use mcpier_protocol::{CallerId, Era, lock};

use super::pooled_server::{Launcher, Lease, PooledServer, Start};
use super::process_key::ProcessKey;
use super::restart_reasons::RestartReasons;
use super::wire::{Notice, ServerReport};

/// How many processes that have exited are kept for the sake of their undelivered output.
const MAX_EXITED: usize = 8;

pub struct ServerPool {
    /// Oldest first. A process stays until it has exited and a caller has received its output.
    servers: Mutex<Vec<Arc<PooledServer>>>,
    launcher: Launcher,
    restart_reasons: Arc<RestartReasons>,
}

impl ServerPool {
    pub fn new(launcher: Launcher, restart_reasons: RestartReasons) -> Self {
        Self {
            servers: Mutex::default(),
            launcher,
            restart_reasons: Arc::new(restart_reasons),
        }
    }

    pub fn restart_reasons(&self) -> &Arc<RestartReasons> {
        &self.restart_reasons
    }

    /// The servers that are starting or running.
    pub fn live(&self) -> Vec<Arc<PooledServer>> {
        self.select(|server| server.is_live())
    }

    pub fn report(&self) -> Vec<ServerReport> {
        let live = self.live();
        live.iter().filter_map(|server| server.report()).collect()
    }

    /// The output of the processes with this key that no caller has received.
    ///
    /// Only a caller with the same key gets it, since no other knows which secrets to mask.
    pub fn take_output(&self, key: &ProcessKey) -> Vec<Notice> {
        let servers = self.select(|server| server.key() == key);
        servers
            .iter()
            .flat_map(|server| server.monitor().take_backlog())
            .collect()
    }

    /// The same, but only of the processes that have ended.
    pub fn take_ended_output(&self, key: &ProcessKey) -> Vec<Notice> {
        let servers = self.select(|server| server.key() == key && !server.is_live());
        servers
            .iter()
            .flat_map(|server| server.monitor().take_backlog())
            .collect()
    }

    /// Leases the server with this key to a caller, and starts it if need be.
    ///
    /// A new process replaces the idle processes of the same server, once those have exited.
    pub fn acquire(
        &self,
        key: ProcessKey,
        last_era: Option<Era>,
        caller: CallerId,
        output: LineSender,
    ) -> Lease {
        let mut servers = lock(&self.servers);
        let mut related = servers.clone();
        related.retain(|server| server.key().server_id() == key.server_id());
        let mut live = related.iter().filter(|server| server.is_live());
        if let Some(server) = live.find(|server| *server.key() == key) {
            return server.lease(caller, output);
        }

        let restart_reason = self.restart_reason(&related, &key);
        for server in &related {
            if server.is_live() && server.monitor().idle_time().is_some() {
                server.stop();
            }
        }
        related.retain(|server| !server.is_live());
        let start = Start {
            launcher: self.launcher.clone(),
            last_era,
            predecessors: related,
            restart_reason,
            restart_reasons: self.restart_reasons.clone(),
        };
        let server = PooledServer::start(key, start);
        servers.push(server.clone());
        server.lease(caller, output)
    }

    /// Why a server with these `related` processes needs a new one for `key`.
    fn restart_reason(&self, related: &[Arc<PooledServer>], key: &ProcessKey) -> Option<String> {
        let stored = self.restart_reasons.take(key.server_id());
        if let Some(live) = related.iter().rfind(|server| server.is_live()) {
            return Some(live.key().difference(key));
        }
        // A crash may be too recent to have been stored.
        let crash = related.last().and_then(|last| last.crash_reason());
        stored.map(|stored| crash.unwrap_or(stored))
    }

    /// Stops the servers for which `should_stop` is true, and waits until they have exited.
    ///
    /// Their next callers are told `reason`. Pass `None` when the user asked for the stop.
    pub async fn stop(&self, reason: Option<&str>, should_stop: impl Fn(&PooledServer) -> bool) {
        let stopping = self.select(should_stop);
        for server in stopping.iter().filter(|server| server.is_live()) {
            match reason {
                Some(reason) => self.restart_reasons.set(server.key(), reason),
                None => drop(self.restart_reasons.take(server.key().server_id())),
            }
            server.stop();
        }
        join_all(stopping.iter().map(|server| server.exited())).await;
    }

    fn select(&self, is_wanted: impl Fn(&PooledServer) -> bool) -> Vec<Arc<PooledServer>> {
        let mut servers = lock(&self.servers);
        remove_exited(&mut servers);
        let wanted = servers.iter().filter(|server| is_wanted(server));
        wanted.cloned().collect()
    }
}

/// Removes the processes that have exited, but for the newest few that have undelivered output.
fn remove_exited(servers: &mut Vec<Arc<PooledServer>>) {
    servers.retain(|server| !server.has_exited() || server.monitor().has_backlog());
    while servers.iter().filter(|server| server.has_exited()).count() > MAX_EXITED
        && let Some(oldest) = servers.iter().position(|server| server.has_exited())
    {
        servers.remove(oldest);
    }
}
