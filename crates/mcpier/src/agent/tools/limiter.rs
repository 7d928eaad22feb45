//! Checks what a server returns before it enters the history, where a bad block would fail every later request.
//!
//! What a model cannot take goes to a private file, so nothing is lost.

use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::agent::Options;
use crate::agent::block::{Block, Image, joined_text};
use crate::agent::error::{AgentError, number_setting};
use crate::host::Session;
use crate::protocol::fairness::{LARGE_VALUE_BYTES, offload};
use crate::protocol::{Binary, Content, Json, Listed, ResourceResult, Tool, ToolResult};
use crate::store::{self, Durability};
use crate::text::approximate_tokens;
use crate::{StoreError, files};

const DEFAULT_MAX_TOKENS: usize = 25_000;
/// The most that a tool may raise its own limit to.
const MAX_RAISED_TOKENS: usize = 125_000;
const PREVIEW_BYTES: usize = 2_000;
/// The Messages API's limits: 5 MiB once in base64, and 8,000 pixels a side.
const MAX_IMAGE_BYTES: usize = 5 * 1024 * 1024 / 4 * 3;
const MAX_IMAGE_SIDE: usize = 8_000;
const MAX_IMAGES: usize = 20;

#[derive(Clone)]
pub struct ResultLimiter {
    session: Session,
    folder: PathBuf,
    max_tokens: usize,
    /// Whether the model has the tool that pages through a file.
    can_read: bool,
}

impl ResultLimiter {
    pub fn new(
        session: &Session,
        conversation: &str,
        options: &Options,
    ) -> Result<Self, AgentError> {
        let max_tokens = number_setting(session.host().environment(), "MAX_MCP_OUTPUT_TOKENS")?;
        Ok(Self {
            session: session.clone(),
            folder: folder(session, conversation),
            max_tokens: max_tokens.unwrap_or(DEFAULT_MAX_TOKENS),
            can_read: options.has_built_in("Read"),
        })
    }

    /// Lets the model of a resumed conversation read the files that were saved for it.
    pub fn allow_saved_files(session: &Session, conversation: &str) {
        let Ok(files) = std::fs::read_dir(folder(session, conversation)) else {
            return;
        };
        for file in files.flatten() {
            session.allow_file(file.path());
        }
    }

    /// The blocks of a tool's result, and whether that is an error.
    pub async fn admit_result(&self, raw: Json, from: Option<&Tool>) -> (Vec<Block>, bool) {
        let mut limiter = self.clone();
        if let Some(raised) = from.and_then(raised_limit) {
            limiter.max_tokens = raised.max(self.max_tokens);
        }
        offload(is_large(&raw), move || {
            let result = ToolResult::read(&raw);
            let is_error = result.is_error;
            (limiter.admit(result.into_blocks()), is_error)
        })
        .await
    }

    /// The blocks of a resource that `server` sent.
    pub async fn admit_resource(&self, server: &str, raw: Json) -> Result<Vec<Block>, String> {
        let limiter = self.clone();
        let admitted = offload(is_large(&raw), move || {
            let result = raw.parse::<ResourceResult>();
            result.map(|result| limiter.admit(result.contents))
        });
        admitted
            .await
            .map_err(|error| format!("{server} sent no resource: {error}"))
    }

    /// Gives at least one block. Images have limits of their own, and do not count as text.
    pub fn admit(&self, contents: Vec<Content>) -> Vec<Block> {
        let mut images = 0;
        let block = |content| match content {
            Content::Text(text) => Block::text(text),
            Content::Resource { uri, text } => Block::text(format!("[Resource {uri}]\n{text}")),
            Content::Link { uri, name } => {
                Block::text(format!("[Link to the resource {uri}] {name}").trim_end())
            }
            Content::Other(raw) => Block::text(raw.text()),
            Content::Binary(binary) => self.binary(&binary, &mut images),
        };
        let mut blocks: Vec<Block> = contents.into_iter().map(block).collect();
        blocks.retain(|block| block.as_text().is_none_or(|text| !text.trim().is_empty()));
        let tokens: usize = blocks
            .iter()
            .filter_map(Block::as_text)
            .map(approximate_tokens)
            .sum();
        if tokens > self.max_tokens {
            let preview = self.spill(&joined_text(&blocks, "\n"), tokens);
            blocks.retain(|block| block.as_text().is_none());
            blocks.insert(0, Block::text(preview));
        }
        if blocks.is_empty() {
            blocks.push(Block::text("[The result is empty.]"));
        }
        blocks
    }

    fn spill(&self, text: &str, tokens: usize) -> String {
        let whereabouts = match (self.keep(text.as_bytes(), "txt"), self.can_read) {
            (Ok(file), true) => {
                format!("All of it is in {file} and Read pages through that with offset and limit.")
            }
            (Ok(file), false) => {
                format!("All of it is in {file} for the user. Ask for less at a time.")
            }
            (Err(error), _) => format!("It could not be saved ({error}). Ask for less at a time."),
        };
        let start =
            &text[..text.floor_char_boundary(PREVIEW_BYTES.min(self.max_tokens.saturating_mul(2)))];
        let lines = text.lines().count();
        format!(
            "[The result is too large: about {tokens} tokens in {lines} lines. {whereabouts} It starts:]\n{start}"
        )
    }

    fn binary(&self, binary: &Binary, images: &mut usize) -> Block {
        let kind = if binary.mime_type.is_empty() {
            "unknown type"
        } else {
            &binary.mime_type
        };
        let Ok(bytes) = binary.bytes() else {
            return Block::text(format!(
                "[The server sent data ({kind}) that is not valid base64.]"
            ));
        };
        if let Some(media_type) = image_type(&bytes).filter(|_| *images < MAX_IMAGES) {
            *images += 1;
            return Block::Image {
                source: Image {
                    media_type: media_type.to_owned(),
                    data: STANDARD.encode(bytes),
                },
            };
        }
        let whereabouts = match self.keep(&bytes, files::extension(kind)) {
            Ok(file) => format!("They are saved in {file}"),
            Err(error) => format!("They could not be saved: {error}"),
        };
        Block::text(format!(
            "[{} bytes ({kind}) cannot be shown to you. {whereabouts} ]",
            bytes.len()
        ))
    }

    fn keep(&self, bytes: &[u8], extension: &str) -> Result<String, StoreError> {
        if !self.folder.exists() {
            self.folder.parent().into_iter().for_each(files::prune);
        }
        let file = self
            .folder
            .join(format!("{:016x}.{extension}", fastrand::u64(..)));
        store::write(&file, bytes, Durability::Cache)?;
        let shown = file.display().to_string();
        self.session.allow_file(file);
        Ok(shown)
    }
}

fn folder(session: &Session, conversation: &str) -> PathBuf {
    let cache = session.host().environment().cache_dir();
    cache.join("results").join(conversation)
}

fn is_large(raw: &Json) -> bool {
    raw.text().len() > LARGE_VALUE_BYTES
}

fn raised_limit(tool: &Tool) -> Option<usize> {
    let characters: usize = tool
        .raw()
        .member::<Json>("_meta")?
        .member("anthropic/maxResultSizeChars")?;
    Some(characters.div_ceil(4).min(MAX_RAISED_TOKENS))
}

/// The true type of an image that a model can take, whatever the server claims.
fn image_type(bytes: &[u8]) -> Option<&'static str> {
    let size = imagesize::blob_size(bytes).ok()?;
    let fits = bytes.len() <= MAX_IMAGE_BYTES
        && [size.width, size.height]
            .iter()
            .all(|side| (1..=MAX_IMAGE_SIDE).contains(side));
    crate::workspace::read::image_type(bytes).filter(|_| fits)
}
