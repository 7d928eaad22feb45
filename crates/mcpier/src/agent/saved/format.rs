//! The format of a conversation's file: lines of JSON that are only ever added to.

use std::borrow::Cow;
use std::io;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::Saved;
use crate::agent::history::History;
use crate::agent::{Block, Entry, Role};
use crate::protocol::jsonrpc::one_line;

const FORMAT_VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Line<'a> {
    /// The first line.
    Version(u32),
    Said {
        role: Role,
        content: Cow<'a, [Block]>,
    },
    /// All that the model sees from here on. What that leaves out stays in the lines above.
    Context(Cow<'a, [Entry]>),
    /// All the tools that searches have loaded.
    Loaded(Cow<'a, IndexSet<String>>),
}

/// How much of a conversation its file holds.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Position {
    /// The length of the file's whole lines.
    pub bytes: u64,
    revision: u64,
    entries: usize,
    blocks_of_last_entry: usize,
    loaded: usize,
}

impl Position {
    fn of(history: &History, loaded: &IndexSet<String>, bytes: u64) -> Self {
        let entries = history.entries();
        Self {
            bytes,
            revision: history.revision(),
            entries: entries.len(),
            blocks_of_last_entry: entries.last().map_or(0, |last| last.content.len()),
            loaded: loaded.len(),
        }
    }

    /// The lines that bring the file from here up to date.
    fn lines_to<'a>(&self, history: &'a History, loaded: &'a IndexSet<String>) -> Vec<Line<'a>> {
        let mut lines = Vec::new();
        let entries = history.entries();
        if self.bytes == 0 && entries.is_empty() && history.revision() == 0 {
            return lines;
        }
        if self.bytes == 0 {
            lines.push(Line::Version(FORMAT_VERSION));
        }
        // One line for a whole history, so that a file never holds just a part of an older one.
        if self.bytes == 0 || self.revision != history.revision() {
            lines.push(Line::Context(entries.into()));
        } else {
            let mut known_blocks = self.blocks_of_last_entry;
            for entry in &entries[self.entries.saturating_sub(1)..] {
                let content = &entry.content[std::mem::take(&mut known_blocks)..];
                if !content.is_empty() {
                    lines.push(Line::Said {
                        role: entry.role,
                        content: content.into(),
                    });
                }
            }
        }
        if self.loaded != loaded.len() {
            lines.push(Line::Loaded(Cow::Borrowed(loaded)));
        }
        lines
    }
}

/// What a file says; `None` if that is nothing yet. A last line that was cut short is left out.
pub fn replay(bytes: &[u8]) -> io::Result<Option<(Saved, Position)>> {
    let whole = &bytes[..memchr::memrchr(b'\n', bytes).map_or(0, |at| at + 1)];
    let mut saved = Saved::default();
    let mut has_context = false;
    for (index, line) in whole.split_inclusive(|byte| *byte == b'\n').enumerate() {
        let damaged = |error| {
            let number = index + 1;
            io::Error::other(format!(
                "line {number} is damaged ({error}); repair or delete that line"
            ))
        };
        match serde_json::from_slice(line).map_err(damaged)? {
            Line::Version(..=FORMAT_VERSION) => {}
            Line::Version(_) => {
                return Err(io::Error::other(
                    "a newer mcpier wrote it; upgrade this one",
                ));
            }
            Line::Said { role, content } => {
                for block in content.into_owned() {
                    saved.history.push(role, block);
                }
            }
            Line::Context(entries) => {
                has_context = true;
                saved.history.replace(entries.into_owned());
            }
            Line::Loaded(names) => saved.loaded = names.into_owned(),
        }
    }
    let position = Position::of(&saved.history, &saved.loaded, whole.len() as u64);
    Ok(has_context.then_some((saved, position)))
}

/// Lines for the end of a file, and the position after them.
pub struct Addition {
    pub text: Vec<u8>,
    pub end: Position,
}

impl Addition {
    /// `None` if the file is up to date.
    pub fn of(position: &Position, history: &History, loaded: &IndexSet<String>) -> Option<Self> {
        let mut text = Vec::new();
        for line in position.lines_to(history, loaded) {
            text.extend(one_line(&line, 0));
            text.push(b'\n');
        }
        let end = Position::of(history, loaded, position.bytes + text.len() as u64);
        (!text.is_empty()).then_some(Self { text, end })
    }
}
