//! A conversation, and a query as a conversation of one turn.

use std::sync::Arc;

use super::history::History;
use super::model::Endpoint;
use super::run::Run;
use super::saved::{self, ConversationStore, Journal, Saved, SharedPosition};
use super::tools::{ResultLimiter, Toolbox};
use super::{AgentError, Controls, Entry, Input, Options, ServerStatus, Turn};
use crate::StoreError;
use crate::host::Host;

/// Has a model answer one prompt with the tools of the options' host.
///
/// Any number of queries can share a host, and so its servers.
pub fn query(prompt: impl Into<Input>, options: Options) -> Turn<'static> {
    let mut conversation = Conversation::new(options);
    let input = prompt.into();
    let interruption = conversation.controls.begin_turn();
    Turn::new(
        conversation.id.clone(),
        conversation.controls(),
        |outbox| async move {
            Run::new(&mut conversation, outbox)
                .answer(input, interruption)
                .await;
        },
    )
}

/// A model, a host, and all that has been said between them and the user.
pub struct Conversation {
    pub(super) id: Arc<str>,
    pub(super) options: Options,
    pub(super) controls: Controls,

    pub(super) history: History,
    pub(super) toolbox: Toolbox,
    /// The unavailable servers that the user has been told of.
    pub(super) reported: Vec<ServerStatus>,
    /// How much of the history is in the conversation's file.
    saved: SharedPosition,
}

impl Conversation {
    /// An empty conversation. It starts nothing, and needs no model until a prompt is sent.
    pub fn new(options: Options) -> Self {
        if options.save {
            saved::prune(&options.host);
        }
        let mut conversation = Self {
            id: Arc::default(),
            controls: Controls::new(options.session(), options.model.clone()),
            options,
            history: History::default(),
            toolbox: Toolbox::default(),
            reported: Vec::new(),
            saved: SharedPosition::default(),
        };
        conversation.set_id(saved::new_id());
        conversation
    }

    fn set_id(&mut self, id: Arc<str>) {
        self.controls.set_conversation(id.clone());
        self.id = id;
        self.saved = SharedPosition::default();
    }

    /// Deletes the saved conversations of every project that were last used over 30 days ago.
    ///
    /// Making a conversation that [saves](Options::save) does this too.
    pub fn prune_saved(host: &Host) {
        saved::prune(host);
    }

    /// Goes on with a conversation that was saved in the host's project: the one with `id`, or the latest.
    pub fn resume(options: Options, id: Option<&str>) -> Result<Self, AgentError> {
        let (id, saved, position) = ConversationStore::of(&options.host).load(id)?;
        let mut conversation = Self::new(options);
        conversation.set_id(id);
        conversation.saved = SharedPosition::new(position.into());
        conversation.restore(saved);
        Ok(conversation)
    }

    fn restore(&mut self, saved: Saved) {
        self.history = saved.history;
        self.toolbox = Toolbox::with_loaded(saved.loaded);
        ResultLimiter::allow_saved_files(self.controls.session(), &self.id);
    }

    /// Takes the conversation's file for one turn, and reads the turns that others have added.
    pub(super) async fn open_journal(&mut self) -> Result<Journal, AgentError> {
        let store = ConversationStore::of(&self.options.host);
        let (journal, saved) = Journal::open(store, self.id.clone(), self.saved.clone()).await?;
        if let Some(saved) = saved {
            self.restore(saved);
        }
        Ok(journal)
    }

    pub(super) async fn save_to(&self, journal: &Journal) -> Result<(), StoreError> {
        journal.save(&self.history, self.toolbox.loaded()).await
    }

    /// Goes on under `id`, a UUID, or under a random one. What was saved under the old id stays as it is.
    pub fn fork(mut self, id: Option<&str>) -> Result<Self, AgentError> {
        let id = match id {
            Some(id) => ConversationStore::of(&self.options.host).claim(id)?,
            None => saved::new_id(),
        };
        self.set_id(id);
        Ok(self)
    }

    /// Forgets all that was said, and goes on under a new id. Rules, grants and the model stay.
    pub fn clear(&mut self) {
        self.set_id(saved::new_id());
        self.history.replace(Vec::new());
        self.toolbox = Toolbox::default();
        self.reported.clear();
        // The empty conversation becomes the latest. If it cannot be saved, the next turn says so.
        let store = ConversationStore::of(&self.options.host);
        if self.options.save
            && let Ok(position) = saved::save_new(store, self.id.clone(), &self.history)
        {
            self.saved = SharedPosition::new(position.into());
        }
    }

    /// Has the model answer `prompt`, calling tools as it needs.
    ///
    /// However the turn ends, even by being dropped, the conversation can go on.
    pub fn send(&mut self, prompt: impl Into<Input>) -> Turn<'_> {
        let input = prompt.into();
        if input.after_command("/clear").is_some() {
            self.clear();
        }
        let interruption = self.controls.begin_turn();
        Turn::new(self.id.clone(), self.controls(), |outbox| {
            Run::new(self, outbox).answer(input, interruption)
        })
    }

    /// Interrupts or steers the conversation from anywhere, even during a turn.
    pub fn controls(&self) -> Controls {
        self.controls.clone()
    }

    /// Its id, which its messages carry as `session_id`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What has been said, as the model will next see it.
    pub fn history(&self) -> &[Entry] {
        self.history.entries()
    }

    /// The model that the next turn would use, or why there is none, such as [`AgentError::NoModel`].
    pub fn model(&self) -> Result<String, AgentError> {
        Ok(self
            .endpoint()?
            .model(self.controls.model().as_deref())?
            .to_owned())
    }

    pub(super) fn endpoint(&self) -> Result<Endpoint, AgentError> {
        Endpoint::new(&self.options.host, self.options.provider)
    }
}
