//! Why the host could not do something.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use mcpier_protocol::jsonrpc::RpcError;
use mcpier_protocol::{Error, QuotaFull};

use super::Reason;
use crate::config::{Diagnostic, OffReason};

/// A failure, with its secrets masked, in words that serve a person and a model alike.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages explain the fields")]
pub enum HostError {
    /// No server has this name.
    #[error("there is no server named {name}{}", suggest(nearest))]
    UnknownServer {
        name: String,
        nearest: Option<String>,
    },
    /// The server has no such tool.
    #[error("{server} has no tool named {name}{}", suggest(nearest))]
    UnknownTool {
        server: String,
        name: String,
        nearest: Option<String>,
    },
    /// The server is turned off, not approved, rejected or blocked.
    #[error("{server} is off: {reason}")]
    Disabled { server: String, reason: OffReason },
    /// The gate did not let the request through, so the server never saw it.
    #[error("{} was refused: {cause}", subject.label(server))]
    Refused {
        server: String,
        subject: Subject,
        cause: Box<Refusal>,
    },
    /// The server wants a login first.
    #[error("{server} {reason}")]
    NeedsLogin { server: String, reason: String },
    /// A login or a logout did not succeed.
    #[error("{server}: {reason}")]
    Login { server: String, reason: String },
    /// The server could not be started or reached.
    #[error("{server} is unavailable: {fault}")]
    Unavailable { server: String, fault: Fault },
    /// The connection ended or timed out during a call, which is therefore not sent again.
    #[error("{server} gave no answer, so the call may or may not have run: {fault}")]
    OutcomeUnknown { server: String, fault: Fault },
    /// The server answered with an error, or with something that could not be used.
    #[error("{server}: {error}")]
    Request { server: String, error: Error },
}

impl HostError {
    pub(super) fn refused(server: &str, subject: Subject, cause: Refusal) -> Self {
        Self::Refused {
            server: server.to_owned(),
            subject,
            cause: Box::new(cause),
        }
    }

    /// Drops the server's stderr and command line, which may hold what other callers sent.
    pub(super) fn hide_process(&mut self) {
        if let Self::Unavailable { fault, .. } | Self::OutcomeUnknown { fault, .. } = self {
            fault.process = None;
        }
    }

    /// Why the gate refused the request, if it did.
    pub fn refusal(&self) -> Option<&Refusal> {
        match self {
            Self::Refused { cause, .. } => Some(cause),
            _ => None,
        }
    }
}

fn suggest(nearest: &Option<String>) -> String {
    match nearest {
        Some(name) => format!("; did you mean {name}?"),
        None => String::new(),
    }
}

/// What a request asks of a server.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Subject {
    /// To call the tool with this name.
    Tool(String),
    /// To run the agent's own tool with this name, such as `ListMcpResourcesTool`.
    OwnTool(String),
    /// To read the resource with this URI.
    Resource(String),
    /// To report changes to the resource with this URI.
    Subscription(String),
    /// To list its resources.
    ResourceList,
    /// To fill in the prompt with this name.
    Prompt(String),
    /// To list its prompts.
    PromptList,
    /// To suggest values for an argument of a prompt or of a resource template.
    Completion,
}

impl Subject {
    /// How messages name the request: `server.tool`, `server:uri` and so on.
    pub fn label(&self, server: &str) -> String {
        match self {
            Self::Tool(name) => format!("{server}.{name}"),
            Self::OwnTool(name) => name.clone(),
            Self::Resource(uri) => format!("{server}:{uri}"),
            Self::Subscription(uri) => format!("a subscription to {server}:{uri}"),
            Self::ResourceList => format!("the list of {server}'s resources"),
            Self::Prompt(name) => format!("the prompt {server}.{name}"),
            Self::PromptList => format!("the list of {server}'s prompts"),
            Self::Completion => format!("a completion by {server}"),
        }
    }
}

/// Why the gate did not let a request through.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// A rule or a hook denies it.
    #[error("{0} denies it{detail}", detail = .0.detail())]
    Denied(Reason),
    /// It needs permission, and the caller has no approver or the mode is `dontAsk`.
    #[error("{}", nobody_to_ask(.0))]
    NobodyToAsk(Reason),
    /// The approver said no, for this reason.
    #[error("{0}")]
    Declined(String),
    /// The tool is not as `.mcp.lock` pins it.
    #[error("it differs from .mcp.lock")]
    HeldBack {
        /// The lockfile.
        lockfile: PathBuf,
        /// The change, as a unified diff. It holds the server's unreviewed words, so it is not part
        /// of the message. Show it to a person, and never to a model.
        diff: String,
    },
    /// The server's `.mcp.lock` cannot be read, for this reason.
    #[error("{0}")]
    UnreadableLockfile(String),
    /// The arguments have this key twice, so the rules and the server might read different values.
    #[error("its arguments have the key {0:?} twice")]
    DuplicateKey(String),
    /// The request is malformed, or at odds with its own headers or with an earlier round.
    #[error("{}", .0.message)]
    Invalid(RpcError),
    /// The server has too much under way.
    #[error("its server has {0}")]
    Overloaded(QuotaFull),
    /// This client of a gateway has too much under way on the server.
    #[error("on that server, this client has {0}")]
    OverShare(QuotaFull),
    /// The server is the gateway that is asking, or leads to it.
    #[error("its server leads back to this gateway itself")]
    LeadsBack,
}

fn nobody_to_ask(reason: &Reason) -> String {
    match reason {
        Reason::NoRule => "no rule allows it".to_owned(),
        Reason::PrivatePath => "that path needs permission".to_owned(),
        _ => format!(
            "{reason} needs a person's permission, and none can be asked{}",
            reason.detail()
        ),
    }
}

/// What went wrong with a connection.
#[derive(Clone, Debug)]
pub struct Fault {
    /// What happened.
    pub cause: FaultCause,
    /// What helps to find out why, if the server is a process that has run.
    pub process: Option<Box<ProcessReport>>,
}

/// The kinds of [`Fault`].
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FaultCause {
    /// Connecting took longer than this.
    #[error("it did not finish starting within {0:?}; raise MCP_TIMEOUT if it needs longer")]
    ConnectTimeout(Duration),
    /// A call took longer than this.
    #[error(
        "it timed out after {0:?} and was cancelled; raise MCP_TOOL_TIMEOUT if it needs longer"
    )]
    CallTimeout(Duration),
    /// A call took longer than this, which is the `timeout` of the server's entry.
    #[error(
        "it timed out after {0:?} and was cancelled; raise \"timeout\" in its entry if it needs longer"
    )]
    EntryTimeout(Duration),
    /// The host stopped the server, or its config no longer has it.
    #[error("it was stopped")]
    Stopped,
    /// The process, the network or the server's answer failed in this way.
    #[error("{0}")]
    Connection(String),
}

/// How a server's process was started, and what it last wrote. Secrets are masked.
#[derive(Clone, Debug)]
pub struct ProcessReport {
    /// The last lines of its stderr.
    pub stderr: Vec<String>,
    /// Its command line.
    pub command: String,
    /// The folder that it started in.
    pub folder: String,
    /// The secret variables that it was not given.
    pub withheld: Vec<String>,
    /// The file that holds all of its stderr.
    pub log: PathBuf,
}

impl From<FaultCause> for Fault {
    fn from(cause: FaultCause) -> Self {
        Self {
            cause,
            process: None,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.cause)?;
        let Some(process) = &self.process else {
            return Ok(());
        };
        for line in &process.stderr {
            write!(out, "\nstderr: {line}")?;
        }
        write!(out, "\ncommand: {}", process.command)?;
        write!(out, "\nfolder: {}", process.folder)?;
        if !process.withheld.is_empty() {
            let names = process.withheld.join(", ");
            write!(
                out,
                "\nwithheld: {names} (name one in its \"env\" to pass it on)"
            )?;
        }
        if !process.stderr.is_empty() {
            write!(out, "\nlog: {}", process.log.display())?;
        }
        Ok(())
    }
}

/// Something amiss that a program may know a remedy for. See [`HostBuilder::hints`].
///
/// [`HostBuilder::hints`]: super::HostBuilder::hints
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Problem<'a> {
    /// A request or a connection failed.
    Error(&'a HostError),
    /// A file that was read again has this problem.
    Config(&'a Diagnostic),
    /// Some of what a server offers is not as `.mcp.lock` pins it.
    HeldBack,
    /// The server with this name wrote lines that are not MCP.
    Noise(&'a str),
    /// A request to the gateway gave a `Host` or an `Origin` that is not allowed.
    UnknownHost,
    /// A request to the gateway lacked the token.
    NoToken,
}
