//! A project's saved conversations. Each is one private file, kept for 30 days after its last use.

mod format;
mod journal;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use indexmap::IndexSet;
use serde::Deserialize;
use uuid::Uuid;

pub use self::format::Position;
pub use self::journal::{Journal, SharedPosition, save_new};
use super::AgentError;
use super::history::History;
use crate::host::Host;
use crate::store::{self, Durability, is_missing};
use crate::{StoreError, files};

/// What a conversation goes on from. Format 1 kept just this, as one JSON file.
#[derive(Default, Deserialize)]
pub struct Saved {
    pub history: History,
    /// The tools that searches have loaded.
    pub loaded: IndexSet<String>,
}

pub fn new_id() -> Arc<str> {
    Uuid::new_v4().to_string().into()
}

/// Deletes every project's conversations that are past their time.
pub fn prune(host: &Host) {
    files::prune(&all_projects(host));
}

fn all_projects(host: &Host) -> PathBuf {
    host.environment().state_dir().join("conversations")
}

/// The folder that holds one project's conversations.
pub struct ConversationStore {
    folder: PathBuf,
}

impl ConversationStore {
    pub fn of(host: &Host) -> Self {
        let project = store::digest(host.config().project_root().as_os_str().as_encoded_bytes());
        Self {
            folder: all_projects(host).join(project),
        }
    }

    /// Reads the conversation with `id`, or the latest one.
    pub fn load(&self, id: Option<&str>) -> Result<(Arc<str>, Saved, Position), AgentError> {
        let missing = || AgentError::NoConversation(id.map(str::to_owned));
        let id = match id {
            Some(id) => canonical(id),
            None => self.latest(),
        };
        let id = id.ok_or_else(missing)?;
        for path in [self.file(&id), self.format_1_file(&id)] {
            // A conversation that is resumed is in use again, and so must not be pruned.
            let file = fs::File::options().write(true).open(path);
            let _ = file.and_then(|file| file.set_modified(SystemTime::now()));
        }
        if let Some((saved, position)) = self.read(&id)? {
            return Ok((id, saved, position));
        }
        let saved = store::load(&self.format_1_file(&id))?.ok_or_else(missing)?;
        Ok((id, saved, Position::default()))
    }

    fn read(&self, id: &str) -> Result<Option<(Saved, Position)>, StoreError> {
        let path = self.file(id);
        match fs::read(&path) {
            Err(error) if is_missing(&error) => Ok(None),
            bytes => bytes
                .and_then(|bytes| format::replay(&bytes))
                .map_err(store::at(&path)),
        }
    }

    /// Checks that a new conversation may have `id`.
    pub fn claim(&self, id: &str) -> Result<Arc<str>, AgentError> {
        canonical(id)
            .filter(|id| !self.has(id))
            .ok_or_else(|| AgentError::UnusableId(id.to_owned()))
    }

    fn has(&self, id: &str) -> bool {
        self.file(id).exists() || self.format_1_file(id).exists()
    }

    /// The latest conversation is noted by name, since files' dates mislead if the clock is set back.
    fn note_latest(&self, id: &str) -> Result<(), StoreError> {
        store::write(
            &self.folder.join("latest"),
            id.as_bytes(),
            Durability::Cache,
        )
    }

    fn latest(&self) -> Option<Arc<str>> {
        let noted = fs::read_to_string(self.folder.join("latest")).ok();
        let noted = noted
            .and_then(|id| canonical(&id))
            .filter(|id| self.has(id));
        noted.or_else(|| self.last_modified())
    }

    fn last_modified(&self) -> Option<Arc<str>> {
        let files = fs::read_dir(&self.folder).ok()?;
        let dated = files.flatten().filter_map(|file| {
            let id = canonical(file.path().file_stem()?.to_str()?)?;
            let modified = file.metadata().ok()?.modified().ok()?;
            Some((modified, id))
        });
        dated.max().map(|(_, id)| id)
    }

    fn file(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}.jsonl"))
    }

    fn format_1_file(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}.json"))
    }
}

/// An id becomes part of a path, so nothing but a UUID will do.
fn canonical(id: &str) -> Option<Arc<str>> {
    Uuid::parse_str(id).ok().map(|id| id.to_string().into())
}
