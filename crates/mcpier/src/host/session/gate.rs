//! The gate, which every request passes: hooks, rules, a question, the server, hooks, a record.

use std::sync::Arc;
use std::time::Instant;

use mcpier_protocol::Json;

use super::hooks::SessionHooks;
use super::policy::Ruling;
use super::view::ServerView;
use super::{Action, Approver, Consent, Reason, Reply, Request, Session, ToolRequest, send};
use crate::config::Mask;
use crate::hooks::{HookDecision, Notes, is_same_value};
use crate::host::audit::Sent;
use crate::host::{CallRecord, HostError, Outcome, Refusal, Subject, Subscription};
use crate::permission::{Permissions, Verdict, duplicate_key};

/// Proof that a request has passed the gate. A backend sends nothing without one.
pub(in crate::host) struct Permit {
    arguments: Json,
    permissions: Arc<Permissions>,
}

impl Permit {
    /// The arguments that were judged, which are the only ones that may be sent.
    pub fn arguments(&self) -> &Json {
        &self.arguments
    }

    /// The rules that it was judged by.
    pub fn permissions(&self) -> &Arc<Permissions> {
        &self.permissions
    }
}

/// One request's way through the gate. Dropping it writes the record, so a cancelled one has one.
pub(super) struct Gate<'a> {
    session: &'a Session,
    request: Request<'a>,
    /// The conversation in which the request was made, which may be cleared before it ends.
    conversation: Option<Arc<str>>,
    time: jiff::Timestamp,
    started: Instant,
    hooks: Option<Box<SessionHooks<'a>>>,
    hook_decision: Option<HookDecision>,
    notes: Notes,
    reason: Reason,
    asked: bool,
    sent: Option<Sent>,
    outcome: Outcome,
}

impl<'a> Gate<'a> {
    pub fn new(session: &'a Session, request: Request<'a>) -> Self {
        Self {
            session,
            request,
            conversation: session.conversation(),
            time: jiff::Timestamp::now(),
            started: Instant::now(),
            hooks: None,
            hook_decision: None,
            notes: Notes::default(),
            reason: Reason::NoRule,
            asked: false,
            sent: None,
            outcome: Outcome::Cancelled,
        }
    }

    /// Sends the request to its server, if it may be sent.
    pub async fn pass(mut self) -> Reply {
        let result = match self.admit().await {
            Ok((view, permit)) => send::send(self.session, &view, &self.request, &permit).await,
            Err(error) => Err(error),
        };
        self.finish(result).await
    }

    /// Subscribes to the request's resource, if it may be read. Hooks' warnings become events.
    pub async fn subscribe(mut self) -> Result<Subscription, HostError> {
        let session = self.session;
        let result = match self.admit().await {
            Ok((view, permit)) => send::subscribe(session, &view, &self.request, &permit).await,
            Err(error) => Err(error),
        };
        let answer = match &result {
            Ok(_) => Ok(Json::default()),
            Err(error) => Err(error.clone()),
        };
        let reply = self.finish(answer).await;
        for warning in reply.notes.warnings {
            session.host.warn(warning);
        }
        reply.result.and(result)
    }

    /// Has `run` answer a request for one of the agent's own tools, if it may be answered.
    pub async fn pass_to<F>(mut self, run: impl FnOnce(Json) -> F) -> Reply
    where
        F: Future<Output = Result<Json, HostError>>,
    {
        let result = match self.admit().await {
            Ok((_, permit)) => run(permit.arguments).await,
            Err(error) => Err(error),
        };
        self.finish(result).await
    }

    /// Records a request that failed before it could be made.
    pub fn record_failure(mut self, error: &HostError) {
        self.note_cause(error);
        self.outcome = Outcome::of(Err(error));
    }

    fn note_cause(&mut self, error: &HostError) {
        self.reason = match error.refusal() {
            Some(Refusal::Denied(reason) | Refusal::NobodyToAsk(reason)) => reason.clone(),
            Some(Refusal::HeldBack { .. } | Refusal::UnreadableLockfile(_)) => Reason::Lockfile,
            _ => return,
        };
    }

    async fn admit(&mut self) -> Result<(ServerView<'a>, Permit), HostError> {
        let mut view = ServerView::new(self.session, self.request.server)?;
        self.check_arguments()?;
        self.hooks = SessionHooks::for_request(self.session, &view, &self.request);
        if self.hooks.is_some() {
            // These steps are boxed, so that a plain call does not carry their state.
            view = Box::pin(self.run_hooks(view)).await?;
        }
        let ruling = self.judge(&view).await?;
        if self.approver_for(&view, &ruling)?.is_some() {
            view = Box::pin(self.ask()).await?;
        }
        self.sent = self
            .session
            .host
            .0
            .audit
            .begin(&self.record(), || self.mask());
        let permit = Permit {
            arguments: self.request.arguments.clone(),
            permissions: view.permissions.clone(),
        };
        Ok((view, permit))
    }

    fn check_arguments(&self) -> Result<(), HostError> {
        let arguments = &self.request.arguments;
        if !arguments.is_object() {
            return Err(self.request.invalid("\"arguments\" must be an object"));
        }
        match duplicate_key(arguments) {
            Some(key) => Err(self.request.refusal(Refusal::DuplicateKey(key))),
            None => Ok(()),
        }
    }

    /// Runs the `PreToolUse` hooks, and gives the view as it is afterwards.
    async fn run_hooks(&mut self, view: ServerView<'a>) -> Result<ServerView<'a>, HostError> {
        let Some(hooks) = &self.hooks else {
            return Ok(view);
        };
        if view.denies_every_call(&self.request) {
            return Ok(view);
        }
        let outcome = hooks.before(&self.request).await;
        self.take_notes(outcome.notes);
        self.hook_decision = outcome.decision;
        if let Some(arguments) = outcome.arguments {
            self.request.replace_arguments(arguments)?;
            self.check_arguments()?;
        }
        self.current_view().await
    }

    /// The view with every change that was made to the config while the request waited.
    async fn current_view(&self) -> Result<ServerView<'a>, HostError> {
        self.session.host.refresh().await;
        ServerView::new(self.session, self.request.server)
    }

    async fn judge(&self, view: &ServerView<'_>) -> Result<Ruling, HostError> {
        let policy = view.policy();
        let ruling = policy
            .rule_on(&view.server, &self.request)
            .with_hook(self.hook_decision.as_ref());
        // The tool's marks take its definition, and a call that is refused anyway starts no server.
        let may_run = match policy.action(&ruling) {
            Action::Run => true,
            Action::Ask => self.approver().is_some(),
            Action::Refuse => false,
        };
        match &self.request.subject {
            Subject::Tool(tool) if may_run && policy.heeds_marks() => {
                let tool = Box::pin(view.tool(tool)).await?;
                Ok(policy.with_marks(ruling, &tool))
            }
            _ => Ok(ruling),
        }
    }

    /// Nobody is asked about a completion, which comes with each key that a user presses.
    fn approver(&self) -> Option<&'a dyn Approver> {
        let approver = self.session.caller.approver.as_deref();
        approver.filter(|_| self.request.subject != Subject::Completion)
    }

    /// Refuses the request, lets it through with `None`, or says who has to be asked.
    fn approver_for(
        &mut self,
        view: &ServerView<'_>,
        ruling: &Ruling,
    ) -> Result<Option<&'a dyn Approver>, HostError> {
        self.reason = ruling.reason.clone();
        match (view.policy().action(ruling), self.approver()) {
            (Action::Run, _) => Ok(None),
            (Action::Ask, Some(approver)) => Ok(Some(approver)),
            (Action::Ask | Action::Refuse, _) => Err(self.request.refusal(ruling.refusal())),
        }
    }

    /// Asks for permission, and gives the view under which the request may then be sent.
    async fn ask(&mut self) -> Result<ServerView<'a>, HostError> {
        let _one_at_a_time = self.session.question_lock.lock().await;
        // The answer to an earlier question may have settled this one.
        let view = ServerView::new(self.session, self.request.server)?;
        let ruling = self.judge(&view).await?;
        let Some(approver) = self.approver_for(&view, &ruling)? else {
            return Ok(view);
        };

        let question = self.question(&view, ruling).await?;
        self.asked = true;
        let consent = approver.approve(question.clone()).await;
        let mut view = self.current_view().await?;
        match consent {
            Consent::Deny { mut reason } => {
                if reason.is_empty() {
                    reason = "the user denied it".to_owned();
                }
                return Err(self.request.refusal(Refusal::Declined(reason)));
            }
            Consent::Allow {
                arguments: Some(changed),
            } if !is_same_value(changed.text(), self.request.arguments.text()) => {
                self.request.replace_arguments(changed)?;
                self.check_arguments()?;
                view = self.run_hooks(view).await?;
            }
            Consent::Allow { .. } => {}
            Consent::AllowAlways => self.remember(&question),
            Consent::AllowAndSave => {
                self.remember(&question);
                self.save(question.rule_to_save).await;
            }
        }

        // Consent covers neither a denial that came meanwhile, nor one of the new arguments.
        let ruling = self.judge(&view).await?;
        if ruling.verdict == Verdict::Deny {
            self.approver_for(&view, &ruling)?;
        }
        Ok(view)
    }

    async fn question(
        &self,
        view: &ServerView<'_>,
        ruling: Ruling,
    ) -> Result<ToolRequest, HostError> {
        let request = &self.request;
        let mut question = ToolRequest {
            id: request.model_call.map(|call| call.id.to_owned()),
            name: request.name_for_model(),
            server: request.server.to_owned(),
            subject: request.subject.clone(),
            tool: None,
            arguments: request.arguments.clone(),
            reason: ruling.reason,
            can_allow_always: false,
            rule_to_save: None,
        };
        if let Subject::Tool(tool) = &request.subject {
            question.tool = Some(view.tool(tool).await?);
            question.can_allow_always = ruling.verdict == Verdict::Unruled;
            // A saved rule for a workspace tool would open every file on the machine for good.
            if question.can_allow_always && view.server.is_configured() {
                question.rule_to_save = view.permissions.rule_for(request.server, tool);
            }
        }
        Ok(question)
    }

    fn remember(&self, question: &ToolRequest) {
        if let Subject::Tool(tool) = &question.subject
            && question.can_allow_always
        {
            self.session.state.grants.allow_tool(&question.server, tool);
        }
    }

    async fn save(&self, rule: Option<String>) {
        if let Some(rule) = rule
            && let Err(error) = self.session.save_allow_rule(rule).await
        {
            let warning = format!("the rule was not saved, and holds only for now: {error}");
            self.session.host.warn(warning);
        }
    }

    async fn finish(mut self, mut result: Result<Json, HostError>) -> Reply {
        self.outcome = Outcome::of(result.as_ref());
        if let Err(error) = &result {
            self.note_cause(error);
        }
        if let (Some(gateway), Err(error)) = (&self.session.state.gateway, &mut result)
            && gateway.is_shared()
        {
            error.hide_process();
        }
        if let (Some(hooks), Ok(answer)) = (&self.hooks, &mut result) {
            let outcome = Box::pin(hooks.after(&self.request, answer)).await;
            if let Some(replacement) = outcome.result {
                *answer = replacement;
            }
            self.take_notes(outcome.notes);
        }
        Reply {
            result,
            notes: std::mem::take(&mut self.notes),
        }
    }

    fn take_notes(&mut self, notes: Notes) {
        self.notes.context.extend(notes.context);
        self.notes.warnings.extend(notes.warnings);
        self.notes.stop = self.notes.stop.take().or(notes.stop);
    }

    fn record(&self) -> CallRecord<'_> {
        CallRecord {
            time: self.time,
            caller: &self.session.caller.name,
            conversation: self.conversation.as_deref(),
            server: self.request.server,
            subject: &self.request.subject,
            arguments: &self.request.arguments,
            rule: self.reason.rule(),
            asked: self.asked,
            outcome: self.outcome,
            duration: self.started.elapsed(),
        }
    }

    fn mask(&self) -> Mask {
        match self.session.host.handle(self.request.server) {
            Ok(Some(handle)) => handle.mask(),
            _ => Mask::default(),
        }
    }
}

impl Drop for Gate<'_> {
    fn drop(&mut self) {
        let sent = self.sent.take();
        let record = self.record();
        self.session.host.0.audit.end(sent, &record, || self.mask());
        if let Some(gateway) = &self.session.state.gateway {
            gateway.record(&record);
        }
    }
}
