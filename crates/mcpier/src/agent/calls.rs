//! Carries out a model's calls, through the conversation's session.

use futures_util::future::join_all;
use serde_json::json;

use super::tools::{ResultLimiter, Target, Toolbox};
use super::{Block, Denial, ToolOutput, ToolUse};
use crate::hooks::Notes;
use crate::host::{HostError, ModelCall, Reply, Request, Session};
use crate::names::LIST_RESOURCES_TOOL;
use crate::protocol::{Content, Json, Listed, Resource, ResourceTemplate, Tool, ToolResult};

/// A call in the model's reply.
pub struct PendingCall {
    pub tool_use: ToolUse,
    /// Why it must not run, such as that its arguments were cut off.
    pub fault: Option<&'static str>,
}

/// What came of a call.
pub struct FinishedCall {
    pub output: ToolOutput,
    pub denial: Option<Denial>,
    /// The tools that the model should be offered from now on.
    pub loads: Vec<String>,
    /// What hooks said to the user, and whether they end the turn.
    pub notes: Notes,
}

impl FinishedCall {
    fn new(output: ToolOutput) -> Self {
        Self {
            output,
            denial: None,
            loads: Vec::new(),
            notes: Notes::default(),
        }
    }

    fn answered(call: &ToolUse, content: Vec<Block>) -> Self {
        Self::new(ToolOutput {
            tool_use_id: call.id.clone(),
            content,
            is_error: false,
        })
    }

    fn failed(call: &ToolUse, reason: impl Into<String>) -> Self {
        Self::new(ToolOutput::error(call, reason))
    }
}

pub struct Dispatcher<'a> {
    pub session: &'a Session,
    pub toolbox: &'a Toolbox,
    pub limiter: &'a ResultLimiter,
}

impl Dispatcher<'_> {
    pub async fn run(&self, call: &PendingCall) -> FinishedCall {
        let tool_use = &call.tool_use;
        if let Some(fault) = call.fault {
            return FinishedCall::failed(tool_use, fault);
        }
        match self.toolbox.find(&tool_use.name) {
            Some(Target::Tool(entry)) => {
                let arguments = entry.for_model().arguments(&tool_use.input);
                let request = Request::call(&entry.server, &entry.item.name, arguments);
                let mut finished = self.call(tool_use, request, Some(&entry.item)).await;
                finished.loads.push(tool_use.name.clone());
                finished
            }
            Some(Target::Hidden(server, tool)) => {
                let request = Request::call(server, tool, tool_use.input.clone());
                self.call(tool_use, request, None).await
            }
            Some(Target::Search) => {
                let (text, loads) = self.toolbox.search(&tool_use.input);
                let finished = FinishedCall::answered(tool_use, vec![Block::text(text)]);
                FinishedCall { loads, ..finished }
            }
            Some(Target::ListResources) => self.list_resources(tool_use).await,
            Some(Target::ReadResource) => self.read_resource(tool_use).await,
            None => FinishedCall::failed(tool_use, self.toolbox.explain_unknown(&tool_use.name)),
        }
    }

    async fn call(
        &self,
        call: &ToolUse,
        request: Request<'_>,
        tool: Option<&Tool>,
    ) -> FinishedCall {
        let request = request.made_by(model_call(call));
        let reply = self.session.request_with_notes(request).await;
        self.finish(call, reply, |raw| self.tool_result(call, raw, tool))
            .await
    }

    async fn list_resources(&self, call: &ToolUse) -> FinishedCall {
        let request = Request::own_tool(LIST_RESOURCES_TOOL, call.input.clone());
        let request = request.made_by(model_call(call));
        let listing = |input| self.resource_listing(input);
        let reply = self.session.run_own_tool(request, listing).await;
        self.finish(call, reply, |raw| self.tool_result(call, raw, None))
            .await
    }

    /// The resources of the server that `input` names, or of all, as a tool's result.
    async fn resource_listing(&self, input: Json) -> Result<Json, HostError> {
        let mut lines = Vec::new();
        match input.member::<String>("server") {
            Some(server) if !server.is_empty() => {
                lines = resources_of(self.session, &server).await?
            }
            _ => {
                let servers = self.toolbox.servers_with_resources();
                let lists = servers
                    .iter()
                    .map(|server| resources_of(self.session, server));
                for (server, list) in servers.iter().zip(join_all(lists).await) {
                    match list {
                        Ok(items) => lines.extend(items),
                        Err(error) => {
                            let error = self.session.host().describe(&error);
                            lines.push(json!({"server": server, "error": error}).to_string());
                        }
                    }
                }
            }
        }
        Ok(ToolResult::text(format!("[{}]", lines.join(",\n"))))
    }

    async fn read_resource(&self, call: &ToolUse) -> FinishedCall {
        let server = call.input.member::<String>("server");
        let uri = call.input.member::<String>("uri");
        let (Some(server), Some(uri)) = (server, uri) else {
            return FinishedCall::failed(call, "Give both `server` and `uri`, as strings.");
        };
        let request = Request::read(&server, &uri).made_by(model_call(call));
        let reply = self.session.request_with_notes(request).await;
        self.finish(call, reply, |raw| self.resource(call, &server, raw))
            .await
    }

    async fn resource(&self, call: &ToolUse, server: &str, raw: Json) -> FinishedCall {
        match self.limiter.admit_resource(server, raw).await {
            Ok(content) => FinishedCall::answered(call, content),
            Err(reason) => FinishedCall::failed(call, reason),
        }
    }

    async fn tool_result(&self, call: &ToolUse, raw: Json, tool: Option<&Tool>) -> FinishedCall {
        let (content, is_error) = self.limiter.admit_result(raw, tool).await;
        let mut finished = FinishedCall::answered(call, content);
        finished.output.is_error = is_error;
        finished
    }

    /// Turns the gate's reply into what the model is told. `read` does so for a result.
    async fn finish<F: Future<Output = FinishedCall>>(
        &self,
        call: &ToolUse,
        reply: Reply,
        read: impl FnOnce(Json) -> F,
    ) -> FinishedCall {
        let mut finished = match reply.result {
            Ok(raw) => read(raw).await,
            Err(error) => self.failure(call, &error),
        };
        let context = reply.notes.context.iter().map(|text| hook_context(text));
        finished.output.content.extend(context);
        finished.notes = reply.notes;
        finished
    }

    fn failure(&self, call: &ToolUse, error: &HostError) -> FinishedCall {
        let reason = self.session.host().describe(error);
        // A tool that the model was not offered does not exist for it, whatever the user is told.
        let told = if error.refusal().is_some() && !self.toolbox.is_offered(&call.name) {
            self.toolbox.explain_unknown(&call.name)
        } else {
            reason.clone()
        };
        let content = self.limiter.admit(vec![Content::Text(told)]);
        let mut finished = FinishedCall::answered(call, content);
        finished.output.is_error = true;
        if let Some(cause) = error.refusal() {
            finished.denial = Some(Denial {
                tool_name: call.name.clone(),
                tool_use_id: call.id.clone(),
                tool_input: call.input.clone(),
                reason,
                cause: cause.clone(),
            });
        }
        finished
    }
}

fn model_call(call: &ToolUse) -> ModelCall<'_> {
    ModelCall {
        id: &call.id,
        name: &call.name,
    }
}

/// A hook's `additionalContext`, as the model sees it.
pub fn hook_context(text: &str) -> Block {
    Block::text(format!("[Context from a hook]\n{text}"))
}

/// Each of a server's resources and templates as a line of JSON.
async fn resources_of(session: &Session, server: &str) -> Result<Vec<String>, HostError> {
    let (resources, templates) = tokio::join!(
        session.list::<Resource>(server),
        session.list::<ResourceTemplate>(server)
    );
    let line = |raw: &Json| {
        let brief = raw.without("icons").without("_meta");
        brief.with("server", server).to_string()
    };
    let mut lines: Vec<_> = resources?.iter().map(|item| line(item.raw())).collect();
    lines.extend(
        templates
            .unwrap_or_default()
            .iter()
            .map(|item| line(item.raw())),
    );
    Ok(lines)
}
