//! What the user sends, with the resources and server prompts that it names filled in.

use std::sync::Arc;

use futures_util::future::join_all;
use indexmap::{IndexMap, IndexSet};

use super::tools::ResultLimiter;
use super::{AgentError, Block, Role};
use crate::catalog::Naming;
use crate::host::Session;
use crate::names::{MCP_PREFIX, as_written, qualified};
use crate::protocol::{Json, Prompt, PromptResult};
use crate::text::nearest;

/// A prompt. Make one from a string that the user wrote, and [`attach`](Self::attach) what they did not.
///
/// In the string, `@server:uri` attaches a resource, and a leading `/mcp__server__prompt arguments`
/// stands for a server's prompt. `/clear` starts a new conversation, and `/compact` has the model
/// replace this one with a summary. Attachments reach the model as they are.
#[derive(Clone, Debug, Default)]
pub struct Input {
    written: String,
    attachments: Vec<Block>,
}

impl<T: Into<String>> From<T> for Input {
    fn from(written: T) -> Self {
        Self {
            written: written.into(),
            attachments: Vec::new(),
        }
    }
}

impl Input {
    /// Adds an image, or text in which `@` and `/` mean nothing, such as a file's or a pipe's.
    pub fn attach(mut self, block: Block) -> Self {
        self.attachments.push(block);
        self
    }

    /// The words after `command`, if the prompt starts with that.
    pub(super) fn after_command(&self, command: &str) -> Option<&str> {
        let rest = self.written.trim().strip_prefix(command)?;
        (rest.is_empty() || rest.starts_with(char::is_whitespace)).then(|| rest.trim())
    }

    pub(super) fn is_blank(&self) -> bool {
        let is_blank = |text: &str| text.trim().is_empty();
        is_blank(&self.written)
            && self
                .attachments
                .iter()
                .all(|block| block.as_text().is_some_and(is_blank))
    }

    /// All of its text, for `UserPromptSubmit` hooks. A guard has to see what is piped in too.
    pub(super) fn text(&self) -> String {
        let mut texts = vec![self.written.as_str()];
        texts.extend(self.attachments.iter().filter_map(Block::as_text));
        texts.retain(|text| !text.is_empty());
        texts.join("\n")
    }

    /// A reference that cannot be filled in is an error, since an answer without it would mislead.
    pub(super) async fn expand(
        self,
        session: &Session,
        limiter: &ResultLimiter,
    ) -> Result<Vec<(Role, Block)>, AgentError> {
        let config = session.host().config();
        let servers: Vec<&str> = config
            .servers()
            .iter()
            .map(|server| &*server.name)
            .collect();

        let mut said = match self.written.trim().strip_prefix('/') {
            Some(command) if command.starts_with(MCP_PREFIX) => {
                let (name, words) = command
                    .split_once(char::is_whitespace)
                    .unwrap_or((command, ""));
                let said = server_prompt(name, words, &servers, session, limiter).await;
                let written = format!("/{name}");
                said.map_err(|reason| AgentError::Reference { written, reason })?
            }
            _ => vec![(Role::User, Block::text(&*self.written))],
        };

        let mut mentions = mentions(&self.written, &servers);
        if config.switch("CLAUDE_CODE_DISABLE_ATTACHMENTS").is_some() {
            mentions.clear();
        }
        let mut reads = Vec::new();
        for (server, uri) in &mentions {
            reads.push(read_resource(session, limiter, server, uri));
        }
        for ((server, uri), contents) in mentions.iter().zip(join_all(reads).await) {
            let written = format!("@{server}:{uri}");
            said.push((
                Role::User,
                Block::text(format!("The user attached {written}:")),
            ));
            let contents = contents.map_err(|reason| AgentError::Reference { written, reason })?;
            for block in contents {
                said.push((Role::User, block));
            }
        }

        said.extend(
            self.attachments
                .into_iter()
                .map(|block| (Role::User, block)),
        );
        // Current models refuse to continue words that were put in their mouth.
        if said.last().is_none_or(|(role, _)| *role == Role::Assistant) {
            said.push((Role::User, Block::text("Go on.")));
        }
        Ok(said)
    }
}

async fn read_resource(
    session: &Session,
    limiter: &ResultLimiter,
    server: &str,
    uri: &str,
) -> Result<Vec<Block>, String> {
    match session.read_resource(server, uri).await {
        Ok(raw) => limiter.admit_resource(server, raw).await,
        Err(error) => Err(session.host().describe(&error)),
    }
}

/// Each `@server:uri` that starts a word and names one of `servers`, without the punctuation around it.
fn mentions<'a>(text: &'a str, servers: &[&str]) -> IndexSet<(&'a str, &'a str)> {
    let mention = |word: &'a str| {
        let mention = word
            .trim_start_matches(['(', '[', '"', '\'', '`'])
            .strip_prefix('@')?;
        let (server, uri) = mention
            .split_once(':')
            .filter(|(server, _)| servers.contains(server))?;
        let closes_nothing = |open, close, sign| sign == close && !uri.contains(open);
        let uri = uri.trim_end_matches(|sign: char| {
            ".,;:!?\"'`".contains(sign)
                || closes_nothing('(', ')', sign)
                || closes_nothing('[', ']', sign)
        });
        (!uri.is_empty()).then_some((server, uri))
    };
    text.split_whitespace().filter_map(mention).collect()
}

async fn server_prompt(
    name: &str,
    words: &str,
    servers: &[&str],
    session: &Session,
    limiter: &ResultLimiter,
) -> Result<Vec<(Role, Block)>, String> {
    let (server, prompt) = find_prompt(name, servers, session).await?;
    let arguments = Json::of(&arguments(&prompt, words)?);
    let raw = session.get_prompt(&server, &prompt.name, arguments).await;
    let raw = raw.map_err(|error| session.host().describe(&error))?;
    let result: PromptResult = raw
        .parse()
        .map_err(|error| format!("{server} sent no prompt: {error}"))?;

    let mut said = Vec::new();
    for message in result.messages {
        for block in limiter.admit(vec![message.content]) {
            // Only the user may show an image.
            let is_assistants = message.role == "assistant" && block.as_text().is_some();
            let role = if is_assistants {
                Role::Assistant
            } else {
                Role::User
            };
            said.push((role, block));
        }
    }
    if prompt.arguments.is_empty() && !words.is_empty() {
        said.push((Role::User, Block::text(words)));
    }
    Ok(said)
}

/// The prompt that `name` stands for, and its server.
async fn find_prompt(
    name: &str,
    servers: &[&str],
    session: &Session,
) -> Result<(Arc<str>, Arc<Prompt>), String> {
    let mut candidates = Vec::new();
    let mut failure = None;
    for &server in servers {
        let prefixes = [qualified(server, ""), as_written(server, "")];
        let Some(own_name) = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)) else {
            continue;
        };
        // A catalog would leave out a server that is denied, and neither say why nor record it.
        match session.prompt(server, own_name).await {
            Ok(_) => candidates.push(server.to_owned()),
            Err(error) => failure = Some(error),
        }
    }

    let catalog = session.remembered::<Prompt>(&candidates, Naming::Model);
    let prompts = catalog.entries();
    let by_written_name = || {
        let mut all = prompts.iter();
        all.find(|prompt| as_written(&prompt.server, &prompt.item.name) == name)
    };
    if let Some(prompt) = catalog.get(name).or_else(by_written_name) {
        return Ok((prompt.server.clone(), prompt.item.clone()));
    }
    let meant = nearest(name, prompts.iter().map(|prompt| prompt.name.as_str()));
    Err(match (failure, meant) {
        (Some(failure), _) => session.host().describe(&failure),
        (None, Some(meant)) => format!("there is no such prompt; did you mean /{meant}?"),
        (None, None) => "there is no such prompt".to_owned(),
    })
}

/// Gives a word or a quoted phrase to each argument in turn, and all that is left to the last.
fn arguments<'a>(prompt: &'a Prompt, mut words: &str) -> Result<IndexMap<&'a str, String>, String> {
    let mut given = IndexMap::new();
    for (at, argument) in prompt.arguments.iter().enumerate() {
        words = words.trim();
        if words.is_empty() && argument.required {
            let names = prompt
                .arguments
                .iter()
                .map(|argument| argument.name.as_str())
                .collect::<Vec<_>>();
            return Err(format!(
                "the argument {} is missing; it takes, in order: {}",
                argument.name,
                names.join(", ")
            ));
        }
        if words.is_empty() {
            continue;
        }
        let quoted = ['"', '\'']
            .into_iter()
            .find_map(|quote| words.strip_prefix(quote)?.split_once(quote));
        let (value, rest) = quoted
            .or_else(|| words.split_once(char::is_whitespace))
            .unwrap_or((words, ""));
        let takes_all = at + 1 == prompt.arguments.len() && !rest.is_empty();
        given.insert(
            argument.name.as_str(),
            if takes_all { words } else { value }.to_owned(),
        );
        words = rest;
    }
    Ok(given)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::protocol::Listed;

    #[test]
    fn a_mention_starts_a_word_names_a_server_and_sheds_punctuation() {
        let text = "See @db:schema://a, (@db:wiki://b) and @db:wiki://c_(d). Not me@db:x, @other:y or @db: @db:schema://a";
        let found = Vec::from_iter(mentions(text, &["db"]));
        assert_eq!(
            found,
            [
                ("db", "schema://a"),
                ("db", "wiki://b"),
                ("db", "wiki://c_(d)")
            ]
        );
    }

    #[test]
    fn a_prompts_last_argument_takes_the_rest_as_it_was_typed() {
        let prompt =
            json!({"name": "p", "arguments": [{"name": "a", "required": true}, {"name": "b"}]});
        let prompt = Prompt::from_json(prompt.into()).unwrap();
        let given =
            |words| arguments(&prompt, words).map(|given| given.into_values().collect::<Vec<_>>());
        assert_eq!(given(r#""x y" 'z w'"#).unwrap(), ["x y", "z w"]);
        assert_eq!(
            given(r"#12 what's in C:\new").unwrap(),
            ["#12", r"what's in C:\new"]
        );
        assert_eq!(given("x").unwrap(), ["x"]);
        assert!(given("").unwrap_err().contains("the argument a is missing"));
    }
}
