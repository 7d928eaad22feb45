//! Hooks, run as real commands and callbacks.
#![cfg(unix)]

mod after;
mod before;
mod settings;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use mcpier::hooks::*;
use mcpier::permission::{Mode, Verdict};
use mcpier::protocol::Json;
use serde_json::{Value, json};

/// A scratch folder in which hooks run.
struct Bench {
    folder: PathBuf,
    variables: BTreeMap<OsString, OsString>,
    names: ToolNames,
    input: Json,
    selection: Selection,
    _scratch: tempfile::TempDir,
}

impl Bench {
    fn new() -> Self {
        let scratch = tempfile::Builder::new().prefix("a $b").tempdir().unwrap();
        Self {
            folder: scratch.path().to_owned(),
            variables: [("PATH".into(), "/usr/bin:/bin".into())].into(),
            names: ToolNames::new("my.db", "query"),
            input: json!({"sql": "select"}).into(),
            selection: Selection::All,
            _scratch: scratch,
        }
    }

    fn context(&self) -> Context<'_> {
        Context {
            session_id: "session".into(),
            cwd: &self.folder,
            home: "/home/me".as_ref(),
            project_dir: &self.folder,
            permission_mode: Mode::Default,
            variables: &self.variables,
            selection: self.selection,
        }
    }

    fn call(&self) -> ToolUse<'_> {
        ToolUse {
            names: &self.names,
            input: &self.input,
            id: "call",
            argument_test: None,
        }
    }

    async fn before(&self, hooks: &Hooks) -> BeforeTool {
        hooks.before_tool(&self.context(), &self.call()).await
    }

    async fn verdict(&self, hooks: &Hooks) -> Option<(Verdict, Cause)> {
        let decision = self.before(hooks).await.decision?;
        Some((decision.verdict, decision.cause))
    }

    async fn after(&self, hooks: &Hooks, result: Value) -> AfterTool {
        let result = result.into();
        hooks
            .after_tool(&self.context(), &self.call(), &result)
            .await
    }

    /// The text of a file that a hook wrote; empty if there is none.
    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.join(name)).unwrap_or_default()
    }

    fn read_json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }
}

fn parse_as(scope: Scope, hooks: Value) -> Result<Parsed, ParseError> {
    let file = Some("settings.json".into());
    parse(&hooks.into(), &Origin { scope, file })
}

fn hooks_of(scope: Scope, event: &str, matcher: &str, handlers: &[Value]) -> Hooks {
    let hooks = json!({event: [{"matcher": matcher, "hooks": handlers}]});
    parse_as(scope, hooks).unwrap().hooks.into_iter().collect()
}

fn on(event: &str, handlers: &[Value]) -> Hooks {
    hooks_of(Scope::User, event, "", handlers)
}

fn sh(command: &str) -> Value {
    json!({"type": "command", "command": command})
}

fn with(mut handler: Value, key: &str, value: impl Into<Value>) -> Value {
    handler[key] = value.into();
    handler
}

fn prints(output: Value) -> Value {
    sh(&format!("echo '{output}'"))
}

fn says(event: &str, fields: Value) -> Value {
    prints(json!({"hookSpecificOutput": with(fields, "hookEventName", event)}))
}
