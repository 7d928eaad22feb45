//! The loop: ask the model, run the tools that it calls, and ask again until it calls none.

use std::time::Instant;

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use tokio_util::sync::CancellationToken;

use super::block::joined_text;
use super::calls::{Dispatcher, FinishedCall, PendingCall, hook_context};
use super::model::{Cause, Endpoint, Reply};
use super::requester::{Ask, Requester};
use super::saved::Journal;
use super::servers::{self, ServerSnapshot};
use super::tools::{ResultLimiter, SearchPolicy};
use super::turn::Outbox;
use super::{
    AgentError, Assistant, Block, Body, Conversation, Entry, Init, Input, Outcome, Role, ToolOutput,
};
use crate::StoreError;
use crate::hooks::Notes;
use crate::host::{Session, Status, Wait};

const MAX_PARALLEL_CALLS: usize = 10;
/// How often `Stop` hooks may make one turn go on.
const MAX_CONTINUATIONS: usize = 8;
const INTERRUPTED: &str =
    "The user interrupted. If this call had started, it may or may not have taken effect.";
const STOPPED_BY_HOOK: &str = "A hook ended the turn before this call ran.";
const SUMMARY_REQUEST: &str = "Summarise the conversation so far, so that the work can go on from \
    the summary alone. Keep what the user asked for, what was done and found, exact names and \
    values, and what is left to do. Call no tool.";
const SUMMARY_NOTE: &str = "[The earlier messages were replaced. Give their summary.]";

/// One turn in progress. What must outlast an interruption is kept here or in the conversation.
pub struct Run<'a> {
    conversation: &'a mut Conversation,
    session: Session,
    outbox: Outbox,
    outcome: Outcome,
    requester: Requester,
    /// The conversation's file, if it is saved.
    journal: Option<Journal>,
    /// Whether the user has been told that saving fails.
    is_unsaved: bool,
    /// Whether the prompt is in the history, so that what follows belongs to this turn.
    has_prompt: bool,
    /// Whether a hook has said that the turn must end.
    is_stopped: bool,
}

impl<'a> Run<'a> {
    pub fn new(conversation: &'a mut Conversation, outbox: Outbox) -> Self {
        Self {
            session: conversation.controls.session().clone(),
            is_stopped: false,
            conversation,
            outbox,
            outcome: Outcome::blank(),
            requester: Requester::default(),
            journal: None,
            is_unsaved: false,
            has_prompt: false,
        }
    }

    pub async fn answer(mut self, input: Input, interruption: CancellationToken) {
        let started = Instant::now();
        let result = tokio::select! {
            biased;
            () = interruption.cancelled() => Err(AgentError::Interrupted),
            result = self.converse(input) => result,
        };
        if result.is_err() && self.has_prompt {
            self.keep_partial_reply();
            self.report_open_calls(INTERRUPTED);
        }
        self.save().await;
        // Whoever gets the result may start the next turn at once, in another process.
        self.journal = None;
        self.outbox.put(Body::Result(Outcome {
            result,
            duration: started.elapsed(),
            api_duration: self.requester.duration,
            model_usage: self.requester.usage,
            ..self.outcome
        }));
    }

    /// Takes the conversation's file, and ends the last turn if that was cut off.
    async fn begin(&mut self) -> Result<(), AgentError> {
        if self.conversation.options.save {
            match self.conversation.open_journal().await {
                Ok(journal) => self.journal = Some(journal),
                Err(AgentError::Store(error)) => self.report_unsaved(&error),
                Err(error) => return Err(error),
            }
        }
        self.close_calls(INTERRUPTED);
        self.conversation.history.close_turn();
        Ok(())
    }

    /// Adds to the conversation's file all that has been said since the last save.
    async fn save(&mut self) {
        let Some(journal) = &self.journal else {
            return;
        };
        // What a reader has been shown must survive a kill.
        let held = self.outbox.hold();
        if let Err(error) = self.conversation.save_to(journal).await {
            self.report_unsaved(&error);
        }
        drop(held);
    }

    fn report_unsaved(&mut self, error: &StoreError) {
        if !std::mem::replace(&mut self.is_unsaved, true) {
            self.outbox
                .warn(format!("the conversation was not saved: {error}"));
        }
    }

    async fn converse(&mut self, input: Input) -> Result<String, AgentError> {
        let options = &self.conversation.options;
        let endpoint = self.conversation.endpoint()?;
        let model = self.conversation.controls.model();
        self.requester.model = endpoint.model(model.as_deref())?.to_owned();
        let limiter = ResultLimiter::new(&self.session, &self.conversation.id, options)?;
        let policy = SearchPolicy::of(options.host.environment())?;
        if input.is_blank() {
            return Err(AgentError::EmptyPrompt);
        }
        self.begin().await?;

        let options = &self.conversation.options;
        if options.wait_for_servers {
            servers::connect(&options.host, &self.conversation.reported).await;
        }
        let mut servers = self.look_at_servers(policy).await;
        self.announce(&servers, &endpoint).await;
        servers.require(&self.conversation.options.required_servers)?;
        if input.after_command("/clear").is_some() {
            return Ok(String::new());
        }
        let context = self.check_prompt(&input).await?;
        if let Some(wishes) = input.after_command("/compact") {
            self.compact(&endpoint, &servers, wishes).await?;
            return Ok(String::new());
        }
        self.add_prompt(input, &context, &limiter).await?;

        let mut continuations = 0;
        loop {
            self.save().await;
            let reply = self.ask(&endpoint, &servers, None).await?;
            let (text, calls) = self.accept_reply(reply);
            self.save().await;
            if !calls.is_empty() {
                // A rule that was added while the model wrote binds the calls that it wrote.
                self.session.host().refresh().await;
                self.run_calls(&calls, &limiter).await;
            } else if self.stop_hooks_go_on(&text, continuations).await {
                continuations += 1;
            } else {
                return Ok(text);
            }
            if self.is_stopped {
                self.report_open_calls(STOPPED_BY_HOOK);
                return Ok(text);
            }

            let max_turns = self.conversation.options.max_turns.or(endpoint.max_turns);
            if max_turns.is_some_and(|limit| self.outcome.num_turns >= limit) {
                return Err(AgentError::MaxTurns(self.outcome.num_turns));
            }
            servers = self.look_at_servers(policy).await;
            self.report_unavailable(&servers);
        }
    }

    /// Fails unless the `UserPromptSubmit` hooks let the prompt through. Gives what they add to it.
    async fn check_prompt(&mut self, input: &Input) -> Result<Vec<String>, AgentError> {
        let checked = self.session.before_prompt(&input.text()).await;
        for warning in checked.notes.warnings {
            self.outbox.warn(warning);
        }
        match checked.blocked {
            Some(reason) => Err(AgentError::PromptBlocked(reason)),
            None => Ok(checked.notes.context),
        }
    }

    async fn add_prompt(
        &mut self,
        input: Input,
        context: &[String],
        limiter: &ResultLimiter,
    ) -> Result<(), AgentError> {
        let said = input.expand(&self.session, limiter).await?;
        let history = &mut self.conversation.history;
        for (role, block) in said {
            history.push(role, block);
        }
        for text in context {
            history.push(Role::User, hook_context(text));
        }
        self.has_prompt = true;
        Ok(())
    }

    async fn ask(
        &mut self,
        endpoint: &Endpoint,
        servers: &ServerSnapshot,
        aside: Option<&str>,
    ) -> Result<Reply, AgentError> {
        let ask = Ask {
            endpoint,
            servers,
            outbox: &self.outbox,
            aside,
        };
        let result = self.requester.ask(self.conversation, &ask).await;
        // A prompt that can never fit would make every later turn fail too.
        if let Err(AgentError::Api(error)) = &result
            && error.cause == Cause::TooLong
            && self.has_prompt
            && self.outcome.num_turns == 0
        {
            self.conversation.history.withdraw_prompt();
        }
        result
    }

    /// Replaces the history with the model's summary of it.
    async fn compact(
        &mut self,
        endpoint: &Endpoint,
        servers: &ServerSnapshot,
        wishes: &str,
    ) -> Result<(), AgentError> {
        if self.conversation.history.entries().is_empty() {
            return Ok(());
        }
        let request = format!("{SUMMARY_REQUEST} {wishes}");
        let mut reply = self
            .ask(endpoint, servers, Some(request.trim_end()))
            .await?;
        let blocks: Vec<_> = reply
            .take_blocks()
            .into_iter()
            .map(|(block, _)| block)
            .collect();
        let summary = joined_text(&blocks, "");
        let is_cut = matches!(
            reply.stop_reason.as_deref(),
            Some("max_tokens" | "refusal" | "tool_use")
        );
        if is_cut || summary.trim().is_empty() {
            return Err(AgentError::NoSummary);
        }
        self.save().await;
        let entry = |role, text: &str| Entry {
            role,
            content: vec![Block::text(text)],
        };
        let entries = vec![
            entry(Role::User, SUMMARY_NOTE),
            entry(Role::Assistant, &summary),
        ];
        self.conversation.history.replace(entries);
        self.outbox.put(Body::Compacted(reply.usage));
        Ok(())
    }

    /// Runs the `Stop` hooks. If they want more of the model, their words become its next prompt.
    async fn stop_hooks_go_on(&mut self, answer: &str, continuations: usize) -> bool {
        let outcome = self.session.before_stop(answer, continuations).await;
        self.is_stopped |= report_notes(&self.outbox, outcome.notes);
        let Some(feedback) = outcome.feedback else {
            return false;
        };
        if continuations == MAX_CONTINUATIONS {
            let warning = format!(
                "Stop hooks have made this turn go on {continuations} times, which is the limit"
            );
            self.outbox.warn(warning);
            return false;
        }
        let prompt = Block::text(format!("Feedback from a Stop hook: {feedback}"));
        self.conversation.history.push(Role::User, prompt);
        true
    }

    /// Brings the toolbox up to date with the servers and the rules.
    async fn look_at_servers(&mut self, policy: SearchPolicy) -> ServerSnapshot {
        let Conversation {
            options, toolbox, ..
        } = &mut *self.conversation;
        servers::restart_crashed(&options.host, toolbox).await;
        let wait = if options.wait_for_servers {
            Wait::Patiently
        } else {
            Wait::Briefly
        };
        let servers = ServerSnapshot::take(&self.session, wait).await;
        toolbox.set_catalog(servers.tools.clone());
        let permissions = self.session.permissions();
        toolbox.set_own_tools(options, &permissions, policy, &servers.with_resources);
        servers
    }

    async fn announce(&mut self, servers: &ServerSnapshot, endpoint: &Endpoint) {
        let conversation = &*self.conversation;
        let mut slash_commands = Vec::new();
        if conversation.options.list_prompts {
            slash_commands = servers.prompt_names(&self.session).await;
        }
        self.outbox.put(Body::Init(Init {
            cwd: self.session.host().environment().cwd().to_owned(),
            tools: conversation.toolbox.names(),
            mcp_servers: servers.servers.clone(),
            model: self.requester.model.clone(),
            permission_mode: self.session.permissions().mode(),
            slash_commands,
            api_key_source: endpoint.key_source.unwrap_or("none"),
        }));
        self.report_unavailable(servers);
        self.outbox.flush().await;
    }

    fn report_unavailable(&mut self, servers: &ServerSnapshot) {
        let config = self.session.host().config();
        for server in &servers.unavailable {
            let name = &server.name;
            // The config's own diagnostics tell of a server that waits for approval.
            let entry = config.server(name);
            let awaits_approval = entry.is_some_and(|entry| entry.enablement.awaits_approval());
            if !awaits_approval && !self.conversation.reported.contains(server) {
                let state = match server.status {
                    Status::Pending => "not ready",
                    _ => "unavailable",
                };
                let problem = server.problem();
                self.outbox
                    .warn(format!("the server {name} is {state}: {problem}"));
            }
            let unavailable = &mut self.outcome.unavailable_servers;
            unavailable.retain(|known| known.name != *name);
            unavailable.push(server.clone());
        }
        self.conversation.reported.clone_from(&servers.unavailable);
    }

    fn record(&mut self, reply: &Reply, block: Block) {
        self.conversation
            .history
            .push(Role::Assistant, block.clone());
        self.outbox.put(Body::Assistant(Assistant {
            id: reply.id.clone(),
            model: self.requester.model.clone(),
            block,
            stop_reason: reply.stop_reason.clone(),
            usage: reply.usage,
        }));
    }

    /// Records a whole reply, and gives its text and its calls.
    fn accept_reply(&mut self, mut reply: Reply) -> (String, Vec<PendingCall>) {
        let mut blocks = Vec::new();
        let mut calls = Vec::new();
        for (block, fault) in reply.take_blocks() {
            if let Some(tool_use) = block.as_call().cloned() {
                calls.push(PendingCall { tool_use, fault });
            }
            blocks.push(block);
        }
        let text = joined_text(&blocks, "");
        for block in blocks {
            self.record(&reply, block);
        }

        match reply.stop_reason.as_deref() {
            Some("max_tokens") => {
                let warning = "the reply was cut off; CLAUDE_CODE_MAX_OUTPUT_TOKENS sets the limit";
                self.outbox.warn(warning);
            }
            Some("refusal") => self.outbox.warn("the model declined to go on"),
            _ => {}
        }
        self.outcome.num_turns += 1;
        self.outcome.stop_reason = reply.stop_reason;
        (text, calls)
    }

    /// Neighbouring calls that only read run together. Every other call runs alone, in its place.
    async fn run_calls(&mut self, calls: &[PendingCall], limiter: &ResultLimiter) {
        // The calls see the tools as they were offered, whatever a search among them loads.
        let toolbox = self.conversation.toolbox.clone();
        let session = self.session.clone();
        let dispatcher = Dispatcher {
            session: &session,
            toolbox: &toolbox,
            limiter,
        };
        let only_reads = |call: &PendingCall| toolbox.only_reads(&call.tool_use.name);
        let batches: Vec<&[PendingCall]> = calls
            .chunk_by(|first, second| only_reads(first) && only_reads(second))
            .flat_map(|group| group.chunks(MAX_PARALLEL_CALLS))
            .collect();

        for batch in batches {
            if self.is_stopped {
                break;
            }
            self.outbox.flush().await;
            let mut running: FuturesOrdered<_> =
                batch.iter().map(|call| dispatcher.run(call)).collect();
            while let Some(finished) = running.next().await {
                self.accept_result(finished);
                self.save().await;
            }
        }
    }

    fn accept_result(&mut self, finished: FinishedCall) {
        self.is_stopped |= report_notes(&self.outbox, finished.notes);
        if let Some(denial) = finished.denial {
            self.outbox.put(Body::Denied(denial.clone()));
            self.outcome.permission_denials.push(denial);
        }
        self.conversation.toolbox.load(finished.loads);
        let result = Block::ToolResult(finished.output.clone());
        self.conversation.history.push(Role::User, result);
        self.outbox.put(Body::ToolResult(finished.output));
    }

    /// The user may have read the start of a reply, and may refer to it in the next turn.
    fn keep_partial_reply(&mut self) {
        let mut reply = self.requester.take_reply();
        for (block, _) in reply.take_blocks() {
            if block.as_text().is_some_and(|text| !text.is_empty()) {
                self.record(&reply, block);
            }
        }
    }

    fn report_open_calls(&mut self, reason: &str) {
        for output in self.close_calls(reason) {
            self.outbox.put(Body::ToolResult(output));
        }
    }

    /// Gives each call without a result one that says why, since the APIs refuse an open call.
    fn close_calls(&mut self, reason: &str) -> Vec<ToolOutput> {
        let history = &mut self.conversation.history;
        let mut outputs = Vec::new();
        for call in history.open_calls() {
            let output = ToolOutput::error(&call, reason);
            history.push(Role::User, Block::ToolResult(output.clone()));
            outputs.push(output);
        }
        outputs
    }
}

/// Passes on what hooks said to the user, and says whether they end the turn.
fn report_notes(outbox: &Outbox, notes: Notes) -> bool {
    for warning in notes.warnings {
        outbox.warn(warning);
    }
    if let Some(reason) = &notes.stop {
        outbox.warn(format!("a hook ended the turn: {reason}"));
    }
    notes.stop.is_some()
}
