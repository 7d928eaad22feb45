//! Adds to a conversation's file, for one turn at a time.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use indexmap::IndexSet;
use tokio::sync::Mutex;

use super::format::{Addition, Position, replay};
use super::{ConversationStore, Saved};
use crate::agent::AgentError;
use crate::agent::history::History;
use crate::protocol::fairness::on_another_thread;
use crate::store::{self, StoreError};

/// A conversation's [`Position`]. Whoever writes the file holds it, so writes stay in order.
pub type SharedPosition = Arc<Mutex<Position>>;

/// The right to add to a conversation's file, for one turn. The disk is used from another thread.
pub struct Journal {
    file: Arc<LockedFile>,
    position: SharedPosition,
}

/// What another program has made of a conversation's file.
struct Change {
    /// `None` if the file was emptied or deleted.
    saved: Option<Saved>,
    position: Position,
}

impl Journal {
    /// Also gives the conversation as it is now, if another program has added to it.
    ///
    /// Fails with [`AgentError::InUse`] while another turn has the file.
    pub async fn open(
        store: ConversationStore,
        id: Arc<str>,
        position: SharedPosition,
    ) -> Result<(Self, Option<Saved>), AgentError> {
        // A turn that was dropped may still be using the file.
        let known = position.clone().lock_owned().await;
        let opening = move || {
            let file = LockedFile::open(store, id)?;
            let change = file.read_if_changed(&known)?;
            // If nobody waits for these any more, they are dropped in this order.
            Ok::<_, AgentError>((file, known, change))
        };
        let (file, mut known, change) = on_another_thread(opening).await?;
        let saved = change.and_then(|change| {
            *known = change.position;
            change.saved
        });
        let file = Arc::new(file);
        Ok((Self { file, position }, saved))
    }

    /// Adds all that has changed since the last save. After a failure, the next save adds it again.
    pub async fn save(
        &self,
        history: &History,
        loaded: &IndexSet<String>,
    ) -> Result<(), StoreError> {
        let mut position = self.position.clone().lock_owned().await;
        let Some(addition) = Addition::of(&position, history, loaded) else {
            return Ok(());
        };
        let file = self.file.clone();
        on_another_thread(move || {
            let outcome = file.append(&mut position, &addition);
            // The next turn goes on once it has the position, and must find the file unlocked.
            drop(file);
            outcome
        })
        .await
    }
}

/// Saves a conversation that has no file yet, on this thread.
pub fn save_new(
    store: ConversationStore,
    id: Arc<str>,
    history: &History,
) -> Result<Position, AgentError> {
    let mut position = Position::default();
    if let Some(addition) = Addition::of(&position, history, &IndexSet::new()) {
        LockedFile::open(store, id)?.append(&mut position, &addition)?;
    }
    Ok(position)
}

struct LockedFile {
    store: ConversationStore,
    id: Arc<str>,
    file: File,
    is_noted_as_latest: AtomicBool,
}

impl LockedFile {
    fn open(store: ConversationStore, id: Arc<str>) -> Result<Self, AgentError> {
        let path = store.file(&id);
        let file = store::append(&path)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(AgentError::InUse(id.to_string())),
            Err(TryLockError::Error(error)) => return Err(store::at(&path)(error).into()),
        }
        Ok(Self {
            store,
            id,
            file,
            is_noted_as_latest: AtomicBool::new(false),
        })
    }

    /// What the file says, unless it still ends at `known`.
    fn read_if_changed(&self, known: &Position) -> Result<Option<Change>, StoreError> {
        let path = self.store.file(&self.id);
        let length = self.file.metadata().map_err(store::at(&path))?.len();
        if length == known.bytes {
            return Ok(None);
        }
        let mut bytes = Vec::new();
        let replayed = (&self.file)
            .read_to_end(&mut bytes)
            .and_then(|_| replay(&bytes));
        let (saved, position) = replayed.map_err(store::at(&path))?.unzip();
        Ok(Some(Change {
            saved,
            position: position.unwrap_or_default(),
        }))
    }

    fn append(&self, position: &mut Position, addition: &Addition) -> Result<(), StoreError> {
        let path = self.store.file(&self.id);
        self.write_at(position.bytes, &addition.text)
            .map_err(store::at(&path))?;
        *position = addition.end;
        if !self.is_noted_as_latest.swap(true, Ordering::Relaxed) {
            self.store.note_latest(&self.id)?;
        }
        Ok(())
    }

    fn write_at(&self, length: u64, text: &[u8]) -> io::Result<()> {
        // A full disk or a kill may have left the start of a line.
        if self.file.metadata()?.len() > length {
            File::options()
                .write(true)
                .open(self.store.file(&self.id))?
                .set_len(length)?;
        }
        (&self.file).write_all(text)
    }
}

impl Drop for LockedFile {
    fn drop(&mut self) {
        if self.file.metadata().is_ok_and(|file| file.len() == 0) {
            let _ = fs::remove_file(self.store.file(&self.id));
        }
        // A child process that is just starting may share the file, and so keep the lock.
        let _ = self.file.unlock();
    }
}
