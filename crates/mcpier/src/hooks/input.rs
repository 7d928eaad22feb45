//! What a hook is told.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use mcpier_protocol::Json;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Event, ToolNames};
use crate::permission::Mode;

/// Which hooks an interface runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Selection {
    /// Every hook.
    #[default]
    All,
    /// Managed hooks, callbacks, and those whose `matcher` or `if` contains `mcp__`.
    ///
    /// For interfaces that may run under Claude Code, where a catch-all hook has fired already.
    McpOnly,
}

/// The session in which hooks run.
#[derive(Clone)]
pub struct Context<'a> {
    /// The conversation's id.
    pub session_id: Arc<str>,
    /// The working folder, where commands start.
    pub cwd: &'a Path,
    /// The folder that `~` stands for.
    pub home: &'a Path,
    /// The value of `CLAUDE_PROJECT_DIR`.
    pub project_dir: &'a Path,
    /// The mode in force.
    pub permission_mode: Mode,
    /// The whole environment of a command.
    pub variables: &'a BTreeMap<OsString, OsString>,
    /// Which hooks run.
    pub selection: Selection,
}

/// Says whether a permission rule, such as `Read(.env)`, covers a call with these arguments.
pub type ArgumentTest<'a> = &'a (dyn Fn(&str, &Json) -> bool + Sync);

/// One call of a tool.
#[derive(Clone, Copy)]
pub struct ToolUse<'a> {
    /// The tool.
    pub names: &'a ToolNames,
    /// The arguments.
    pub input: &'a Json,
    /// The call's id.
    pub id: &'a str,
    /// Judges an `if` that tests arguments. Without it, such a hook counts as unsupported.
    pub argument_test: Option<ArgumentTest<'a>>,
}

/// What a callback is given, and what a command reads as JSON on its stdin.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HookInput {
    /// The conversation's id.
    pub session_id: String,
    /// Always empty: scripts expect the field, but we keep no transcript in Claude Code's format.
    pub transcript_path: String,
    /// The working folder.
    pub cwd: String,
    /// The permission mode, such as `default`.
    pub permission_mode: String,
    /// The event.
    pub hook_event_name: Event,
    /// The tool, such as `mcp__github__create_issue`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_name: Option<String>,
    /// The tool's arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_input: Option<Json>,
    /// The call's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_use_id: Option<String>,
    /// An object with the `name` and `source` of the tool's MCP server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mcp_server: Option<Json>,
    /// In `PostToolUse`: the content blocks, or a string with the structured content.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_response: Option<Json>,
    /// In `PostToolUseFailure`: what the tool said.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// In `UserPromptSubmit`: the prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    /// In `Stop`: whether a hook has already made this turn go on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_hook_active: Option<bool>,
    /// In `Stop`: the model's answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_assistant_message: Option<String>,
}

impl HookInput {
    /// One of the tool's arguments, if it is there and is a `T`.
    pub fn argument<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        self.tool_input.as_ref()?.member(name)
    }

    pub(super) fn new(event: Event, context: &Context<'_>) -> Self {
        Self {
            session_id: context.session_id.to_string(),
            transcript_path: String::new(),
            cwd: context.cwd.to_string_lossy().into_owned(),
            permission_mode: context.permission_mode.to_string(),
            hook_event_name: event,
            tool_name: None,
            tool_input: None,
            tool_use_id: None,
            mcp_server: None,
            tool_response: None,
            error: None,
            prompt: None,
            stop_hook_active: None,
            last_assistant_message: None,
        }
    }

    pub(super) fn of_tool(event: Event, context: &Context<'_>, call: &ToolUse<'_>) -> Self {
        let source = &call.names.source;
        let server = call.names.mcp_server();
        Self {
            tool_name: Some(call.names.primary().to_owned()),
            tool_input: Some(shown_arguments(context, call)),
            tool_use_id: Some(call.id.to_owned()),
            mcp_server: server
                .map(|name| serde_json::json!({"name": name, "source": source}).into()),
            ..Self::new(event, context)
        }
    }
}

/// The arguments, with `Read`'s path made absolute: guards compare it without resolving it.
pub(super) fn shown_arguments(context: &Context<'_>, call: &ToolUse<'_>) -> Json {
    if call.names.primary() != "Read" {
        return call.input.clone();
    }
    let Some(path) = call.input.member::<PathBuf>("file_path") else {
        return call.input.clone();
    };
    let joined = match path.strip_prefix("~") {
        Ok(rest) => context.home.join(rest),
        Err(_) => context.cwd.join(path),
    };
    let mut absolute = PathBuf::new();
    for component in joined.components() {
        if component == Component::ParentDir {
            absolute.pop();
        } else {
            absolute.push(component);
        }
    }
    let mut arguments = call.input.members();
    arguments.insert("file_path".into(), Json::of(&absolute.to_string_lossy()));
    Json::of(&arguments)
}
