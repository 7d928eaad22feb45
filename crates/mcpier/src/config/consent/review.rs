//! What a person sees before they let a checkout's server start.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::Value;
use similar::ChangeTag;
use similar::algorithms::{Capture, Replace, myers};

use super::record;
use crate::config::entry::rewrite::each_text;
use crate::config::{Config, Definition, Server, Target, VariableUse, secret};

/// The keys whose values run on this machine.
const EXECUTED_KEYS: [&str; 3] = ["command", "args", "headersHelper"];
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

/// The content of the approval question. Its text is the checkout's, and may not be printable.
#[derive(Clone, Debug)]
pub struct Review {
    /// The entry as indented JSON with secrets masked, merged with what was last approved.
    pub lines: Vec<ReviewLine>,
    /// The variables that it reads, and where each goes.
    pub variables: Vec<VariableUse>,
    /// The names of the secret variables that its process would inherit besides.
    pub inherited: Vec<String>,
    /// The folder that it would run in, if it runs anything.
    pub folder: Option<PathBuf>,
    /// The file that the approved entry was in, if that is another.
    pub moved_from: Option<String>,
}

/// One line of an entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReviewLine {
    /// The line.
    pub text: String,
    /// How it differs from what was approved.
    pub change: Change,
    /// Whether it is part of a command that would run on this machine.
    pub runs: bool,
}

/// How a line differs from what was approved. With no earlier approval, every line is the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// The line is unchanged.
    Same,
    /// The line is new.
    Added,
    /// The line is gone.
    Removed,
}

impl Review {
    pub(crate) fn new(config: &Config, server: &Server) -> Self {
        let file = record::label(server.file.as_deref(), &config.places);
        let approvals = config.record.approvals_of(&server.name);
        let approved = approvals
            .iter()
            .find(|approval| approval.file == file)
            .or(approvals.last());
        let entry = reviewable(&server.definition);
        let old_entry = approved.map_or(&entry, |approval| &approval.entry);
        let resolved = config.resolve(server);
        let launch = match resolved.target {
            Target::Stdio(launch) => Some(launch),
            Target::Remote(remote) => remote.headers_helper,
            Target::InProcess => None,
        };
        Self {
            lines: diff(old_entry, &entry),
            variables: resolved.variables,
            inherited: resolved.inherited,
            folder: launch.map(|launch| resolved.mask.apply(&launch.cwd.to_string_lossy()).into()),
            moved_from: approved
                .map(|approval| approval.file.clone())
                .filter(|approved| *approved != file),
        }
    }
}

fn diff(old: &Value, new: &Value) -> Vec<ReviewLine> {
    let texts = [layout(old), layout(new)];
    let [old, new] = texts.each_ref().map(|text| Vec::from_iter(text.lines()));
    // `TextDiff` would add every one of the crate's algorithms to the binary.
    let mut capture = Replace::new(Capture::new());
    let deadline = Some(Instant::now() + DIFF_TIMEOUT);
    let Ok(()) = myers::diff_deadline(
        &mut capture,
        &old,
        0..old.len(),
        &new,
        0..new.len(),
        deadline,
    );
    let edits = capture.into_inner().into_ops();

    let mut lines = Vec::new();
    // The entry's top-level key that the current line belongs to.
    let mut key = "";
    for line in edits.iter().flat_map(|edit| edit.iter_changes(&old, &new)) {
        let text = line.value().trim_end();
        if let Some(member) = text.strip_prefix("  \"") {
            key = member.split('"').next().unwrap_or_default();
        } else if !text.starts_with(' ') {
            key = "";
        }
        let change = match line.tag() {
            ChangeTag::Equal => Change::Same,
            ChangeTag::Insert => Change::Added,
            ChangeTag::Delete => Change::Removed,
        };
        lines.push(ReviewLine {
            text: text.to_owned(),
            change,
            runs: EXECUTED_KEYS.contains(&key) && change != Change::Removed,
        });
    }
    lines
}

/// The entry with only plain tokens masked, so that its author cannot hide code as a password.
pub(crate) fn reviewable(definition: &Definition) -> Value {
    let mut entry = definition.written().clone();
    each_text(&mut entry, &mut |key, name, text| {
        let mut secrets = secret::find(
            if EXECUTED_KEYS.contains(&key) {
                ""
            } else {
                name
            },
            text,
        );
        secrets.retain(|span| {
            text[span.clone()]
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"_-.+/=".contains(&byte))
        });
        *text = secret::cover(text, secrets);
    });
    entry
}

/// Indented JSON in which what runs comes last, so that padding cannot scroll it off the screen.
fn layout(entry: &Value) -> String {
    const LAST: [&str; 7] = [
        "type",
        "cwd",
        "env",
        "url",
        "command",
        "args",
        "headersHelper",
    ];
    let mut members: Vec<_> = entry.as_object().cloned().into_iter().flatten().collect();
    members.sort_by_key(|(key, _)| LAST.iter().position(|last| last == key));
    format!("{:#}\n", Value::Object(members.into_iter().collect()))
}
