//! The commands and flags that get a user past a problem. The library names none.

mod config;

use mcpier::config::quoted;
use mcpier::hooks::Cause;
use mcpier::host::{HostError, Problem, Reason, Refusal, Subject};

use self::config::off_hint;
pub use self::config::{diagnostic_hint, error_hint, explain_off, explain_warning};

/// What the user can do about `problem`. Every host is built with this function.
pub fn for_problem(problem: Problem<'_>) -> Option<String> {
    match problem {
        Problem::Error(error) => for_error(error),
        // A diagnostic's message has its own help in it already.
        Problem::Config(diagnostic) if diagnostic.hint.is_some() => diagnostic_hint(diagnostic),
        Problem::HeldBack => Some("see `mcpier mcp lock --check`".to_owned()),
        Problem::Noise(server) => Some(format!("see `mcpier logs {}`", quoted(server))),
        Problem::UnknownHost => Some("start the gateway with --allow-host NAME".to_owned()),
        Problem::NoToken => Some("`mcpier serve --print-token` shows the token".to_owned()),
        _ => None,
    }
}

/// The error's message, followed by its hint if it has one.
pub fn describe(error: &HostError) -> String {
    match for_error(error) {
        Some(hint) => format!("{error}; {hint}"),
        None => error.to_string(),
    }
}

fn for_error(error: &HostError) -> Option<String> {
    match error {
        HostError::Disabled { server, reason } => off_hint(server, reason),
        HostError::NeedsLogin { server, .. } => {
            Some(format!("run `mcpier mcp login {}`", quoted(server)))
        }
        HostError::Refused {
            server,
            subject,
            cause,
        } => for_refusal(server, subject, cause),
        _ => None,
    }
}

fn for_refusal(server: &str, subject: &Subject, cause: &Refusal) -> Option<String> {
    let hint = match (cause, subject) {
        (Refusal::NobodyToAsk(Reason::NoRule), Subject::Tool(tool)) => {
            let rule = quoted(&format!("mcp__{server}__{tool}"));
            return Some(format!("allow it with --allowedTools {rule}"));
        }
        (Refusal::NobodyToAsk(Reason::PrivatePath), _) => {
            "allow it with --allowedTools 'Read(PATH)'"
        }
        (Refusal::Denied(Reason::Rule { rule, .. }), Subject::Tool(_))
            if rule.starts_with("mcp__") && rule.ends_with(')') =>
        {
            "`mcpier explain` shows how its arguments compare"
        }
        (Refusal::HeldBack { .. }, _) => {
            return Some(format!(
                "see `mcpier mcp lock --check`, and if the change is fine, run `mcpier mcp lock`; \
                 if nothing differs, `mcpier mcp reconnect {}` restarts an outdated process",
                quoted(server)
            ));
        }
        _ if awaits_hook_approval(cause) => "run `mcpier mcp approve`",
        _ => return None,
    };
    Some(hint.to_owned())
}

/// Whether a call was refused only because a checkout's hook is not approved.
pub fn awaits_hook_approval(cause: &Refusal) -> bool {
    matches!(cause, Refusal::NobodyToAsk(Reason::Hook(hook)) if hook.cause == Cause::Unapproved)
}
