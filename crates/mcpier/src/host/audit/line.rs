//! The lines of the audit log.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use jiff::fmt::temporal::DateTimePrinter;
use mcpier_protocol::{Json, Object, jsonrpc};
use serde::{Serialize, Serializer};

use crate::config::{Mask, secret};
use crate::host::log::LogWriter;
use crate::host::{CallRecord, Outcome, Subject};
use crate::text::shorten;

/// A caller chooses the names, and so their length.
const MAX_NAME_CHARACTERS: usize = 256;
const MAX_ARGUMENT_BYTES: usize = 16 * 1024;
const MAX_ARGUMENT_DEPTH: usize = 16;

/// What the log adds to a record.
pub struct Context<'a> {
    pub id: u64,
    pub project: &'a Json,
    pub has_arguments: bool,
}

/// The start of a request's lines: all members but those that say how it ended.
#[derive(Clone)]
pub struct Head {
    pub id: u64,
    /// An object without its closing brace.
    text: Arc<[u8]>,
}

#[derive(Serialize)]
struct Members<'a> {
    #[serde(serialize_with = "to_the_millisecond")]
    time: jiff::Timestamp,
    #[serde(serialize_with = "in_hex")]
    id: u64,
    project: &'a Json,
    #[serde(skip_serializing_if = "Option::is_none")]
    conversation: Option<&'a str>,
    caller: &'a str,
    server: Cow<'a, str>,
    #[serde(flatten)]
    subject: Named<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<Json>,
    rule: Option<&'a str>,
    asked: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Named<'a> {
    Tool(Cow<'a, str>),
    Prompt(Cow<'a, str>),
    Resource(String),
}

impl Head {
    /// `None` for a kind of request that is not audited.
    pub fn new(
        record: &CallRecord<'_>,
        context: &Context<'_>,
        mask: impl Fn() -> Mask,
    ) -> Option<Self> {
        let subject = match record.subject {
            Subject::Tool(name) | Subject::OwnTool(name) => {
                Named::Tool(shorten(name, MAX_NAME_CHARACTERS))
            }
            Subject::Prompt(name) => Named::Prompt(shorten(name, MAX_NAME_CHARACTERS)),
            // A URI may hold a secret that the server was given, such as a database's password.
            Subject::Resource(uri) | Subject::Subscription(uri) => {
                Named::Resource(shorten(&mask().apply(uri), MAX_NAME_CHARACTERS).into_owned())
            }
            // Clients list and complete all the time, and that changes and reveals little.
            Subject::ResourceList | Subject::PromptList | Subject::Completion => return None,
        };
        let has_arguments = context.has_arguments && !matches!(subject, Named::Resource(_));
        let members = Members {
            time: record.time,
            id: context.id,
            project: context.project,
            conversation: record.conversation,
            caller: record.caller,
            server: shorten(record.server, MAX_NAME_CHARACTERS),
            subject,
            arguments: has_arguments.then(|| masked_arguments(record.arguments, &mask())),
            rule: record.rule,
            asked: record.asked,
        };
        let text = jsonrpc::one_line(&members, 0);
        Some(Self {
            id: context.id,
            text: text[..text.len() - "}".len()].into(),
        })
    }

    pub fn write_record(&self, writer: &Arc<LogWriter>, outcome: Outcome, duration: Duration) {
        self.write(writer, outcome, duration, "");
    }

    pub fn write_trace(&self, writer: &Arc<LogWriter>) {
        self.write(
            writer,
            Outcome::Unknown,
            Duration::ZERO,
            r#","finished":false"#,
        );
    }

    /// Writes one record for `count` like refusals, of which this is the first.
    pub fn write_refusals(&self, writer: &Arc<LogWriter>, count: u64) {
        self.write(
            writer,
            Outcome::Refused,
            Duration::ZERO,
            &format!(r#","count":{count}"#),
        );
    }

    fn write(&self, writer: &Arc<LogWriter>, outcome: Outcome, duration: Duration, more: &str) {
        let [mut millis, mut fraction] = [itoa::Buffer::new(); 2];
        let millis = millis.format(duration.as_millis()).as_bytes();
        // The thousand gives the fraction its leading zeros.
        let fraction = &fraction.format(1000 + duration.subsec_micros() % 1000)[1..];
        writer.append(&[
            &self.text,
            br#","outcome":""#,
            outcome.name().as_bytes(),
            br#"","duration_ms":"#,
            millis,
            b".",
            fraction.as_bytes(),
            more.as_bytes(),
            b"}",
        ]);
    }
}

/// Large arguments are left out and not cut, since masking would not recognise half of a secret.
fn masked_arguments(arguments: &Json, mask: &Mask) -> Json {
    let size = arguments.text().len();
    if size > MAX_ARGUMENT_BYTES {
        return Json::of(&format!("({size} bytes)"));
    }
    masked("", arguments, mask, MAX_ARGUMENT_DEPTH)
}

/// `value` with its secrets masked. `name` is the key that it is under.
fn masked(name: &str, value: &Json, mask: &Mask, depth: usize) -> Json {
    let Some(depth) = depth.checked_sub(1) else {
        return Json::of("…");
    };
    if value.is_object() {
        let members = value.members().into_iter();
        let members =
            members.map(|(key, member)| (mask.apply(&key), masked(&key, &member, mask, depth)));
        return Json::of(&members.collect::<Object>());
    }
    if let Ok(items) = value.parse::<Vec<Json>>() {
        let items = items.iter().map(|item| masked(name, item, mask, depth));
        return Json::of(&items.collect::<Vec<_>>());
    }
    let text = value.parse().unwrap_or_else(|_| value.to_string());
    match secret::hide(name, &mask.apply(&text)) {
        hidden if hidden == text => value.clone(),
        hidden => Json::of(&hidden),
    }
}

fn to_the_millisecond<S: Serializer>(time: &jiff::Timestamp, to: S) -> Result<S::Ok, S::Error> {
    const PRINTER: DateTimePrinter = DateTimePrinter::new().precision(Some(3));
    to.serialize_str(&PRINTER.timestamp_to_string(time))
}

fn in_hex<S: Serializer>(id: &u64, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&format!("{id:016x}"))
}
