//! What may be changed about a conversation while a turn is running.

use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use crate::host::Session;
use crate::permission::Mode;
use crate::protocol::lock;

/// Steers a conversation from any task. A change holds from the next model request or tool call.
#[derive(Clone)]
pub struct Controls {
    session: Session,
    state: Arc<Mutex<State>>,
}

struct State {
    model: Option<String>,
    interruption: CancellationToken,
}

impl Controls {
    pub(super) fn new(session: Session, model: Option<String>) -> Self {
        let state = State {
            model,
            interruption: CancellationToken::new(),
        };
        Self {
            session,
            state: Arc::new(Mutex::new(state)),
        }
    }

    /// Ends the current turn, if there is one, and cancels its calls. The conversation can go on.
    pub fn interrupt(&self) {
        lock(&self.state).interruption.cancel();
    }

    /// Changes the model; `None` means the default one.
    pub fn set_model(&self, model: Option<String>) {
        lock(&self.state).model = model;
    }

    /// Changes the permission mode.
    pub fn set_permission_mode(&self, mode: Mode) {
        self.session.set_permission_mode(mode);
    }

    /// Adds an allow rule for the rest of the conversation.
    pub fn allow(&self, rule: impl Into<String>) {
        self.session.allow(rule);
    }

    /// Adds a deny rule for the rest of the conversation.
    pub fn deny(&self, rule: impl Into<String>) {
        self.session.deny(rule);
    }

    /// The session that holds the conversation's rules and grants.
    pub fn session(&self) -> &Session {
        &self.session
    }

    pub(super) fn set_conversation(&self, id: Arc<str>) {
        self.session.set_conversation(id);
    }

    pub(super) fn begin_turn(&self) -> CancellationToken {
        let interruption = CancellationToken::new();
        lock(&self.state).interruption = interruption.clone();
        interruption
    }

    pub(super) fn model(&self) -> Option<String> {
        lock(&self.state).model.clone()
    }
}
