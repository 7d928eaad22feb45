//! Writes our servers in another host's format.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::App;
use super::fields::Fields;
use super::variables;
use crate::config::entry::rewrite::replace_secrets;
use crate::config::resolve::expand::{Bare, expand};
use crate::config::{Config, Enablement, Server, Transport};
use crate::permission::Verdict;

/// What becomes of a secret that is written out in an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Secrets {
    /// A variable takes its place.
    Replace,
    /// It is exported as it is.
    Keep,
}

/// Another host's config file.
#[derive(Debug)]
pub struct Export {
    /// The file's text.
    pub text: String,
    /// For a server, what was left out or what the user must do.
    pub notes: Vec<(String, String)>,
}

impl App {
    /// The host's config for `servers`.
    ///
    /// A server that may not start here is left out, so that it cannot start there either.
    pub fn export(self, config: &Config, servers: &[&Server], secrets: Secrets) -> Export {
        let mut entries = Map::new();
        let mut notes = Vec::new();
        for server in servers {
            let transport = server.definition.transport();
            let mut own_notes = Vec::new();
            if let Some(reason) = server.off_reason() {
                own_notes.push(format!("left out: {reason}"));
            } else if !self.supports(transport) {
                own_notes.push(format!(
                    "left out: {self}'s file takes no {transport} servers; the gateway reaches them"
                ));
            } else {
                let entry = self.entry(config, server, secrets, &mut own_notes);
                entries.insert(server.name.clone(), entry);
            }
            own_notes.dedup();
            for note in own_notes {
                notes.push((server.name.clone(), note));
            }
        }
        Export {
            text: self.file(entries),
            notes,
        }
    }

    /// The host's config with one server, `program serve`, which offers all of ours.
    pub fn gateway(self, config: &Config, program: &Path) -> String {
        let mut fields = Fields::of(Map::from_iter([
            ("command".to_owned(), program.to_string_lossy().into()),
            ("args".to_owned(), json!(["serve"])),
        ]));
        self.translate_keys(&mut fields);
        if self == Self::Codex {
            // Codex gives a server almost no variables but those that it names.
            let enabled = config
                .servers()
                .iter()
                .filter(|server| server.enablement == Enablement::Enabled);
            let read = enabled
                .flat_map(|server| config.resolve(server).variables)
                .map(|used| used.name);
            let read: std::collections::BTreeSet<_> =
                read.filter(|name| folder(config, name).is_none()).collect();
            if !read.is_empty() {
                fields.entry.insert("env_vars".to_owned(), json!(read));
            }
        }
        self.file(Map::from_iter([("mcpier".to_owned(), fields.entry.into())]))
    }

    fn file(self, entries: Map<String, Value>) -> String {
        let file = json!({self.wrapper(): entries});
        match self {
            Self::Codex => {
                toml::to_string(&file).expect("TOML can hold all that a checked entry does")
            }
            _ => format!("{file:#}\n"),
        }
    }

    fn supports(self, transport: Transport) -> bool {
        match transport {
            Transport::Stdio => true,
            Transport::Http => self != Self::ClaudeDesktop,
            Transport::Sse => !matches!(self, Self::ClaudeDesktop | Self::Codex),
            Transport::InProcess => false,
        }
    }

    fn entry(
        self,
        config: &Config,
        server: &Server,
        secrets: Secrets,
        notes: &mut Vec<String>,
    ) -> Value {
        let mut written = server.definition.written().clone();
        if secrets == Secrets::Replace {
            for secret in replace_secrets(&server.name, &mut written) {
                let variable = secret.variable;
                notes.push(format!(
                    "{variable} stands for the secret in {}",
                    secret.field
                ));
            }
        }
        let mut fields = Fields::of(written.as_object().cloned().unwrap_or_default());
        // The server may start, so the user has overridden the entry's `disabled`.
        fields.entry.shift_remove("disabled");
        let permissions = config.permissions();
        if let off @ [_, ..] = permissions.disabled_tools(&server.name) {
            fields.entry.insert("disabledTools".into(), json!(off));
        }
        let mut patterns = ["disabledTools", "enabledTools"]
            .into_iter()
            .filter_map(|key| fields.entry.get(key));
        if patterns.any(|tools| tools.to_string().contains('*'))
            || permissions
                .rules_about(&server.name)
                .iter()
                .any(|(verdict, _)| *verdict != Verdict::Allow)
        {
            notes.push(
                "its rules and tool patterns do not carry over; the gateway keeps them in force"
                    .to_owned(),
            );
        }
        if let Some(folder) = config
            .review(server)
            .folder
            .filter(|_| needs_its_folder(&fields.entry))
        {
            fields
                .entry
                .insert("cwd".into(), folder.to_string_lossy().into());
        }
        if self == Self::Codex {
            name_codex_variables(&mut fields.entry);
        }
        self.translate_variables(config, &mut fields.entry, notes);
        self.translate_keys(&mut fields);
        notes.extend(fields.loss_note());
        fields.entry.into()
    }

    /// A variable's value is never written out, unless it is the project's or the home folder.
    fn translate_variables(
        self,
        config: &Config,
        entry: &mut Map<String, Value>,
        notes: &mut Vec<String>,
    ) {
        let is_set =
            |name: &str| config.environment().var(name).is_some() || folder(config, name).is_some();
        let mut translate = |name: &str, default: Option<&str>| {
            if default.is_some() && !is_set(name) {
                notes.push(format!("{name} is not set, so its default is written out"));
                return None;
            }
            if let Some(text) = variables::reference(self, name).or_else(|| folder(config, name)) {
                return Some(text);
            }
            notes.push(format!(
                "{self} does not fill in variables, so put a value in place of ${{{name}}}"
            ));
            Some(format!("${{{name}}}"))
        };
        variables::rewrite(entry, |text, bare| expand(text, bare, &mut translate));
    }

    /// Renames our keys, and moves those that the host lacks to `fields.rest`.
    fn translate_keys(self, fields: &mut Fields) {
        let is_sse = fields.entry["type"] == "sse";
        if self == Self::OpenCode {
            let command = fields.entry.get("command").cloned();
            fields.entry["type"] = if command.is_some() { "local" } else { "remote" }.into();
            let args = fields
                .entry
                .shift_remove("args")
                .and_then(|args| args.as_array().cloned())
                .unwrap_or_default();
            if let Some(program) = command {
                let words = [vec![program], args].concat();
                fields.entry.insert("command".to_owned(), words.into());
            }
        }
        for (key, mut value) in std::mem::take(&mut fields.entry) {
            let theirs = match (self, key.as_str()) {
                (Self::VsCode | Self::OpenCode, "type") => "type",
                (_, "type") => continue,
                (Self::OpenCode, "env") => "environment",
                (Self::Windsurf, "url") => "serverUrl",
                (Self::Gemini, "url") if !is_sse => "httpUrl",
                (Self::Codex, "headers") => "http_headers",
                (Self::Gemini, "enabledTools") => "includeTools",
                (Self::Gemini, "disabledTools") => "excludeTools",
                (Self::Codex, "enabledTools") => "enabled_tools",
                (Self::Codex, "disabledTools") => "disabled_tools",
                (Self::Codex, "timeout") if value.is_number() => {
                    value = value.as_f64().map(|milliseconds| milliseconds / 1e3).into();
                    "tool_timeout_sec"
                }
                (Self::Gemini | Self::OpenCode, "timeout") if value.is_number() => "timeout",
                (Self::Windsurf, "disabledTools")
                | (Self::VsCode | Self::Gemini | Self::Codex, "cwd")
                | (Self::Codex, "env_vars" | "env_http_headers" | "bearer_token_env_var")
                | (_, "command" | "args" | "env" | "url" | "headers") => &key,
                _ => {
                    fields.rest.insert(key, value);
                    continue;
                }
            };
            fields.entry.insert(theirs.to_owned(), with_strings(value));
        }
    }
}

fn folder(config: &Config, variable: &str) -> Option<String> {
    match variable {
        "CLAUDE_PROJECT_DIR" | "workspaceFolder" => {
            Some(config.project_root().display().to_string())
        }
        "HOME" | "userHome" => Some(config.environment().home().display().to_string()),
        _ => None,
    }
}

/// Whether the entry has a relative path, which another host would take from some other folder.
fn needs_its_folder(entry: &Map<String, Value>) -> bool {
    let args = entry
        .get("args")
        .and_then(Value::as_array)
        .into_iter()
        .flatten();
    let mut words = entry
        .get("command")
        .into_iter()
        .chain(args)
        .filter_map(Value::as_str);
    entry.contains_key("cwd")
        || words.any(|word| word == "." || word.starts_with("./") || word.starts_with("../"))
}

/// We take a number or a boolean for text, and other hosts do not.
fn with_strings(mut value: Value) -> Value {
    let items: Vec<_> = match &mut value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(members) => members.values_mut().collect(),
        _ => Vec::new(),
    };
    for item in items.into_iter().filter(|item| !item.is_string()) {
        *item = item.to_string().into();
    }
    value
}

/// Moves each value that is one variable to the key that Codex has for it.
fn name_codex_variables(entry: &mut Map<String, Value>) {
    let sole_variable = |text: &str| {
        let mut name = None;
        let remainder = expand(text, Bare::Expand, &mut |found, default| {
            (default.is_none() && name.replace(found.to_owned()).is_none()).then(String::new)
        });
        name.filter(|_| remainder.is_empty())
    };
    let mut forwarded = Vec::new();
    let mut headers = Map::new();
    let mut token = None;
    if let Some(Value::Object(env)) = entry.get_mut("env") {
        env.retain(|name, value| {
            let is_forwarded = value
                .as_str()
                .and_then(sole_variable)
                .is_some_and(|variable| variable == *name);
            if is_forwarded {
                forwarded.push(name.clone());
            }
            !is_forwarded
        });
    }
    if let Some(Value::Object(written)) = entry.get_mut("headers") {
        written.retain(|header, value| {
            let text = value.as_str().unwrap_or_default();
            let bearer = text
                .strip_prefix("Bearer ")
                .filter(|_| header.eq_ignore_ascii_case("authorization"));
            match (bearer.and_then(sole_variable), sole_variable(text)) {
                (Some(variable), _) => token = Some(variable),
                (None, Some(variable)) => _ = headers.insert(header.clone(), variable.into()),
                (None, None) => return true,
            }
            false
        });
    }
    if !forwarded.is_empty() {
        entry.insert("env_vars".to_owned(), forwarded.into());
    }
    if let Some(variable) = token {
        entry.insert("bearer_token_env_var".to_owned(), variable.into());
    }
    entry.insert("env_http_headers".to_owned(), headers.into());
    entry.retain(|_, value| value.as_object().is_none_or(|members| !members.is_empty()));
}
