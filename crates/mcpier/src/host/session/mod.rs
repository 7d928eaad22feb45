//! One caller's use of a host: what it may see, and the gate that all of its requests pass.

mod caller;
mod catalogs;
mod explain;
mod gate;
mod grants;
mod hooks;
mod policy;
mod recheck;
mod request;
mod send;
mod view;

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use mcpier_protocol::{Json, Listed, Prompt, ServerInfo, Tool, lock};

pub use self::caller::{Approver, Caller, Consent, ToolRequest, Unruled};
pub use self::catalogs::Gathered;
pub(super) use self::catalogs::SharedCatalogs;
pub use self::explain::Explanation;
use self::gate::Gate;
pub(super) use self::gate::Permit;
use self::grants::Grants;
use self::policy::Ruling;
pub use self::policy::{Action, Reason};
pub(crate) use self::request::{ModelCall, Reply, Request};
use self::view::ServerView;
use super::snapshot::Snapshot;
use super::{Host, HostError, Recorder, Subject, Subscription, Wait};
use crate::catalog::{Catalog, Naming, Part, Visibility};
use crate::config::{Config, ConfigError};
use crate::hooks::{BeforePrompt, BeforeStop};
use crate::permission::{Mode, Permissions, Verdict};

/// What a gateway adds to the gate, for callers that are other MCP clients.
pub(crate) trait GatewayPolicy: Recorder {
    /// Whether the gateway has several clients, none of which may see what another sent.
    fn is_shared(&self) -> bool;

    /// Whether `server`, which said `info` about itself, leads back to the gateway.
    fn leads_back(&self, config: &Config, server: &str, info: &ServerInfo) -> bool;
}

/// One caller's use of a [`Host`], under the config's rules and the session's own.
///
/// It is the only way to list, call or read what servers offer. Clones share the rules and grants.
#[derive(Clone)]
pub struct Session {
    host: Host,
    caller: Caller,
    state: Arc<State>,
    /// Held while the caller's approver has a question.
    question_lock: Arc<tokio::sync::Mutex<()>>,
}

/// What all the callers of one session share.
#[derive(Default)]
struct State {
    grants: Grants,
    gateway: Option<Arc<dyn GatewayPolicy>>,
    /// The conversation that the session serves, if any.
    conversation: Mutex<Option<Arc<str>>>,
    /// Tells hooks which calls belong together, where there is no conversation.
    id: OnceLock<Arc<str>>,
}

impl Session {
    pub(super) fn new(host: Host, caller: Caller) -> Self {
        Self {
            host,
            caller,
            state: Arc::default(),
            question_lock: Arc::default(),
        }
    }

    pub(crate) fn for_gateway(host: Host, caller: Caller, policy: Arc<dyn GatewayPolicy>) -> Self {
        let state = State {
            gateway: Some(policy),
            ..State::default()
        };
        Self {
            state: Arc::new(state),
            ..Self::new(host, caller)
        }
    }

    /// A session for another caller, which shares this one's rules and grants.
    pub fn with_caller(&self, caller: Caller) -> Self {
        Self {
            host: self.host.clone(),
            caller,
            state: self.state.clone(),
            question_lock: Arc::default(),
        }
    }

    pub(crate) fn set_conversation(&self, id: Arc<str>) {
        *lock(&self.state.conversation) = Some(id);
    }

    fn conversation(&self) -> Option<Arc<str>> {
        lock(&self.state.conversation).clone()
    }

    fn id(&self) -> Arc<str> {
        let new_id = || uuid::Uuid::new_v4().to_string().into();
        self.conversation()
            .unwrap_or_else(|| self.state.id.get_or_init(new_id).clone())
    }

    /// The host that it uses.
    pub fn host(&self) -> &Host {
        &self.host
    }

    /// Who is asking.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    // Rules and grants.

    /// The config's rules as they are now, with the session's own on top.
    pub fn permissions(&self) -> Arc<Permissions> {
        self.permissions_under(&self.host.snapshot())
    }

    fn permissions_under(&self, snapshot: &Snapshot) -> Arc<Permissions> {
        self.state
            .grants
            .permissions(snapshot.config().permissions())
    }

    /// Adds an allow rule for the rest of the session.
    pub fn allow(&self, rule: impl Into<String>) {
        self.state.grants.add_allow_rule(rule.into());
    }

    /// Adds a deny rule for the rest of the session.
    pub fn deny(&self, rule: impl Into<String>) {
        self.state.grants.add_deny_rule(rule.into());
    }

    /// Changes the permission mode for the rest of the session.
    pub fn set_permission_mode(&self, mode: Mode) {
        self.state.grants.set_mode(mode);
    }

    /// Saves an allow rule for the project, where it holds for every session.
    pub async fn save_allow_rule(&self, rule: String) -> Result<(), ConfigError> {
        self.host
            .edit(move |config| config.consent().save_allow_rules(&[&rule]))
            .await
    }

    /// Lets the workspace read one existing file without permission, such as a saved result.
    pub(crate) fn allow_file(&self, path: PathBuf) {
        self.state.grants.allow_file(path);
    }

    // What the session may see.

    /// The names of the enabled servers in the config's order, and then the built-in one's.
    pub fn servers(&self) -> Vec<String> {
        let snapshot = self.host.snapshot();
        let enabled = snapshot.servers().filter(|server| server.is_enabled());
        enabled.map(|server| server.name().to_string()).collect()
    }

    /// One server's tools, resources, resource templates or prompts. It is started if need be.
    ///
    /// Tools that a rule denies, or that differ from `.mcp.lock`, are left out.
    pub async fn list<T: Listed>(&self, server: &str) -> Result<Vec<Arc<T>>, HostError> {
        Ok(self.part(server).await?.visible().cloned().collect())
    }

    /// A server's tools with those that a rule denies, to show a person what the rules do.
    ///
    /// Never show these to a model.
    pub async fn tools_including_denied(&self, server: &str) -> Result<Vec<Arc<Tool>>, HostError> {
        let part = self.part::<Tool>(server).await?;
        let reviewed = part
            .items()
            .filter(|(_, seen)| *seen != Visibility::HeldBack);
        Ok(reviewed.map(|(tool, _)| tool.clone()).collect())
    }

    /// The names of a server's tools that `.mcp.lock` holds back.
    pub async fn held_back_tools(&self, server: &str) -> Result<Vec<String>, HostError> {
        let part = self.part::<Tool>(server).await?;
        let held_back = part
            .items()
            .filter(|(_, seen)| *seen == Visibility::HeldBack);
        Ok(held_back.map(|(tool, _)| tool.name.clone()).collect())
    }

    async fn part<T: Listed>(&self, server: &str) -> Result<Part<T>, HostError> {
        let view = ServerView::new(self, server)?;
        view.check_list::<T>()?;
        let list = view.server.backend().list().await?;
        // The rules may have changed while the list was read.
        let view = ServerView::new(self, server)?;
        view.check_list::<T>()?;
        Ok(view.part(list))
    }

    /// The lists of `servers` as one. No server can hold up the others for longer than `wait` says.
    pub async fn catalog<T: Listed>(
        &self,
        servers: &[String],
        naming: Naming,
        wait: Wait,
    ) -> Gathered<T> {
        catalogs::gather(self, servers, naming, wait).await
    }

    /// The same from what was last seen, in this run or an earlier one. This starts nothing.
    pub fn remembered<T: Listed>(&self, servers: &[String], naming: Naming) -> Arc<Catalog<T>> {
        catalogs::remembered(self, servers, naming)
    }

    /// Whether a list of this kind has been seen of `server`, in this run or an earlier one.
    pub fn remembers<T: Listed>(&self, server: &str) -> bool {
        let view = ServerView::new(self, server);
        view.is_ok_and(|view| view.server.backend().remembered_list::<T>().is_some())
    }

    /// Reads a remembered list anew in the background. A difference is announced as an event.
    pub(crate) fn renew<T: Listed>(&self, server: &str) {
        if let Ok(view) = ServerView::new(self, server)
            && view.check_list::<T>().is_ok()
            && !view.is_known_to_lead_back()
            && let Some(handle) = view.server.backend().handle()
        {
            handle.renew_list::<T>();
        }
    }

    /// A server's advice to a model, unless a rule or `.mcp.lock` withholds it. This starts nothing.
    pub fn instructions(&self, server: &str) -> Option<String> {
        ServerView::new(self, server).ok()?.instructions()
    }

    /// What a server last said about itself, for the gateway's routing. Do not pass it on.
    pub(crate) fn remembered_info(&self, server: &str) -> Option<Arc<ServerInfo>> {
        let view = ServerView::new(self, server).ok()?;
        view.server.backend().remembered_info()
    }

    /// Whether a server is known to lead back to the session's gateway.
    pub(crate) fn leads_back(&self, server: &str) -> bool {
        ServerView::new(self, server).is_ok_and(|view| view.is_known_to_lead_back())
    }

    /// Whether the session may hear that this resource has changed.
    pub(crate) fn may_hear_of(&self, server: &str, uri: &str) -> bool {
        ServerView::new(self, server).is_ok_and(|view| {
            let request = Request::subscribe(server, uri);
            view.policy().rule_on(&view.server, &request).verdict != Verdict::Deny
        })
    }

    /// How many tool calls a server has under way, for any gateway.
    pub(crate) fn calls_under_way(&self, server: &str) -> usize {
        let snapshot = self.host.snapshot();
        snapshot
            .find(server)
            .map_or(0, |server| server.quotas().calls_under_way())
    }

    // Requests. Each passes the gate.

    /// The definition of a tool that the caller is about to call, to build its arguments by.
    ///
    /// If every call of it would fail, this fails in the same way, with the same audit record.
    pub async fn tool(&self, server: &str, tool: &str) -> Result<Arc<Tool>, HostError> {
        let request = Request::call(server, tool, Json::default());
        let found = async {
            let view = ServerView::new(self, server)?;
            let ruling = Ruling::from(view.permissions.decide(server, tool));
            let can_ask =
                self.caller.approver.is_some() && view.policy().action(&ruling) == Action::Ask;
            if ruling.verdict == Verdict::Deny || (ruling.verdict == Verdict::Ask && !can_ask) {
                return Err(request.refusal(ruling.refusal()));
            }
            view.tool(tool).await
        };
        let found = found.await;
        if let Err(error) = &found {
            Gate::new(self, request).record_failure(error);
        }
        found
    }

    /// The definition of a prompt that the caller is about to fill in, if the server has it.
    ///
    /// A failure has the same audit record as that of [`get_prompt`](Self::get_prompt).
    pub async fn prompt(&self, server: &str, name: &str) -> Result<Option<Arc<Prompt>>, HostError> {
        let found = self.list::<Prompt>(server).await;
        if let Err(error) = &found {
            let request = Request::new(server, Subject::Prompt(name.to_owned()), Json::default());
            Gate::new(self, request).record_failure(error);
        }
        Ok(found?.into_iter().find(|prompt| prompt.name == name))
    }

    /// Calls a tool if the rules, the hooks or the approver allow it, and audits the call.
    ///
    /// The result is the server's own unless a hook changed it, and
    /// [`ToolResult`](mcpier_protocol::ToolResult) is a view of it. Dropping the future cancels the
    /// call. A call that may have run is never sent again.
    pub async fn call(&self, server: &str, tool: &str, arguments: Json) -> Result<Json, HostError> {
        self.request(Request::call(server, tool, arguments)).await
    }

    /// Reads a resource. [`ResourceResult`](mcpier_protocol::ResourceResult) is a view of the result.
    pub async fn read_resource(&self, server: &str, uri: &str) -> Result<Json, HostError> {
        self.request(Request::read(server, uri)).await
    }

    /// Fills in a prompt from an object of strings.
    ///
    /// [`PromptResult`](mcpier_protocol::PromptResult) is a view of the result.
    pub async fn get_prompt(
        &self,
        server: &str,
        name: &str,
        arguments: Json,
    ) -> Result<Json, HostError> {
        let subject = Subject::Prompt(name.to_owned());
        self.request(Request::new(server, subject, arguments)).await
    }

    /// Asks for values of an argument, with the parameters of `completion/complete`.
    pub async fn complete(&self, server: &str, params: Json) -> Result<Json, HostError> {
        self.request(Request::new(server, Subject::Completion, params))
            .await
    }

    /// While the subscription is held, a change to the resource is an [`Event`](super::Event).
    pub async fn subscribe(&self, server: &str, uri: &str) -> Result<Subscription, HostError> {
        Gate::new(self, Request::subscribe(server, uri))
            .subscribe()
            .await
    }

    /// Makes a request for a caller that has no model, so hooks' warnings become events.
    pub(crate) async fn request(&self, request: Request<'_>) -> Result<Json, HostError> {
        let reply = self.request_with_notes(request).await;
        for warning in reply.notes.warnings {
            self.host.warn(warning);
        }
        reply.result
    }

    pub(crate) async fn request_with_notes(&self, request: Request<'_>) -> Reply {
        Gate::new(self, request).pass().await
    }

    /// Passes a call of one of the agent's own tools through the gate, and has `run` answer it.
    pub(crate) async fn run_own_tool<F>(
        &self,
        request: Request<'_>,
        run: impl FnOnce(Json) -> F,
    ) -> Reply
    where
        F: Future<Output = Result<Json, HostError>>,
    {
        Gate::new(self, request).pass_to(run).await
    }

    /// Says what would happen to a call, and why. This runs no server and no hook.
    ///
    /// An error is the one that the call would fail with before any rule is looked at, or despite it.
    pub fn explain(
        &self,
        server: &str,
        tool: &str,
        arguments: &Json,
    ) -> Result<Explanation, HostError> {
        explain::explain(self, server, tool, arguments)
    }

    // The hooks of the agent's turn.

    pub(crate) async fn before_prompt(&self, prompt: &str) -> BeforePrompt {
        let snapshot = self.host.snapshot();
        match hooks::all_hooks(self, &snapshot) {
            Some(all) => {
                all.before_prompt(&hooks::context(self, &snapshot), prompt)
                    .await
            }
            None => BeforePrompt::default(),
        }
    }

    pub(crate) async fn before_stop(&self, answer: &str, continuations: usize) -> BeforeStop {
        let snapshot = self.host.snapshot();
        let Some(all) = hooks::all_hooks(self, &snapshot) else {
            return BeforeStop::default();
        };
        let context = hooks::context(self, &snapshot);
        all.before_stop(&context, answer, continuations).await
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Session")
            .field("caller", &self.caller)
            .finish_non_exhaustive()
    }
}
