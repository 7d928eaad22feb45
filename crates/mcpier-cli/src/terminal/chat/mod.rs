//! The chat: one loop over the keyboard, the model's turn and the servers.

mod commands;
mod complete;
mod composer;
mod history;
mod input;
mod markdown;
mod transcript;
mod view;

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use mcpier::agent::{Body, Controls, Message, Options, Turn};
use mcpier::config::Config;
use tokio::sync::Notify;

use self::composer::Composer;
use self::history::History;
use self::transcript::Transcript;
use super::activity::Activity;
use super::panel::Panel;
use super::questions::permission::Prompter;
use super::screen::{Input, Screen};
use super::text::Passage;
use super::ui::{Action, Ui};
use crate::agent_flags::AgentFlags;

/// What waits for the current turn to end.
enum Request {
    Prompt(String),
    Clear,
    Exit,
}

struct Chat<'a> {
    screen: Screen,
    ui: &'a mut Ui,
    transcript: Transcript,
    composer: Composer,
    panel: Option<Panel>,
    activity: Activity,
    controls: Controls,
    /// The model's name, or how to set one up.
    model: Result<String, String>,
    queue: VecDeque<Request>,
    /// Whether the next prompt goes out without the servers that are still starting.
    skips_wait: bool,
    /// When the turn began, or the wait for servers before it.
    busy_since: Instant,
    is_in_turn: bool,
    /// Notified when the user presses Esc at a permission prompt.
    stop: Arc<Notify>,
    /// The config that was last searched for unapproved servers.
    reviewed: Option<Arc<Config>>,
    /// The name or file, and the hash, of each entry and hook that the user has been asked about.
    asked: HashSet<(String, String)>,
    /// Whether the last key was a Ctrl-C that had nothing to stop.
    is_leaving: bool,
}

/// Runs the chat until the user leaves.
pub async fn run(ui: &mut Ui, flags: &AgentFlags, prompt: Option<String>) -> anyhow::Result<()> {
    let host = ui.host.clone();
    let stop = Arc::new(Notify::new());
    let activity = Activity::new(&ui.dialogs, host.environment());
    let mut options = flags.options(&host);
    options.wait_for_servers = false;
    options.include_partial_messages = true;
    options.listener = Some(Arc::new(activity.clone()));
    let options = with_prompts(options, Prompter::new(&ui.dialogs), stop.clone());
    let history = History::new(&host, options.save);
    let mut conversation = flags.conversation(options)?;

    let mut chat = Chat {
        screen: Screen::open(host.environment())?,
        ui,
        transcript: Transcript::default(),
        composer: Composer::new(history),
        panel: None,
        activity,
        controls: conversation.controls(),
        model: conversation.model().map_err(|error| error.to_string()),
        queue: prompt
            .filter(|prompt| !prompt.trim().is_empty())
            .into_iter()
            .map(Request::Prompt)
            .collect(),
        skips_wait: false,
        busy_since: Instant::now(),
        is_in_turn: false,
        stop,
        reviewed: None,
        asked: HashSet::new(),
        is_leaving: false,
    };
    chat.greet(&conversation)?;
    loop {
        match chat.next_request().await? {
            Request::Prompt(prompt) => {
                chat.transcript.begin_turn(&prompt);
                chat.run_turn(conversation.send(prompt)).await?;
            }
            Request::Clear => {
                conversation.clear();
                chat.controls.set_model(chat.model.clone().ok());
                chat.screen.clear()?;
                chat.greet(&conversation)?;
            }
            Request::Exit => return Ok(chat.draw_last()?),
        }
    }
}

fn with_prompts(options: Options, prompter: Prompter, stop: Arc<Notify>) -> Options {
    let prompter = Arc::new(prompter);
    options.approver(move |request| {
        let prompter = prompter.clone();
        let stop = stop.clone();
        async move {
            if let Some(consent) = prompter.ask(&request).await {
                return consent;
            }
            // No answer may reach the turn, or it would go on to its next call.
            stop.notify_one();
            std::future::pending().await
        }
    })
}

impl Chat<'_> {
    async fn next_request(&mut self) -> anyhow::Result<Request> {
        loop {
            self.review_new_servers();
            // A prompt waits for dialogs, jobs and servers, so that the model gets every tool.
            let is_ready = self.skips_wait || self.ui.is_settled();
            if let Some(request) = self
                .queue
                .pop_front_if(|request| is_ready || !matches!(request, Request::Prompt(_)))
            {
                self.skips_wait = false;
                return Ok(request);
            }
            self.step(None).await?;
        }
    }

    async fn run_turn(&mut self, mut turn: Turn<'_>) -> anyhow::Result<()> {
        self.is_in_turn = true;
        self.busy_since = Instant::now();
        self.screen.invalidate();
        while self.is_in_turn {
            self.step(Some(&mut turn)).await?;
        }
        self.ui.refresh();
        Ok(())
    }

    /// Asks once about each project server or hook that is new or has changed.
    fn review_new_servers(&mut self) {
        let config = &self.ui.cache.config;
        if self
            .reviewed
            .replace(config.clone())
            .is_none_or(|reviewed| !Arc::ptr_eq(&reviewed, config))
        {
            for server in config.awaiting_approval() {
                if self
                    .asked
                    .insert((server.name.clone(), server.definition.hash()))
                {
                    self.ui.act(Action::Approve, &server.name);
                }
            }
            for hook in config.hooks_awaiting_approval() {
                let file = hook.origin().file.clone().unwrap_or_default();
                let key = (file.display().to_string(), hook.digest());
                if self.asked.insert(key) {
                    self.ui.review_hook(hook.clone());
                }
            }
        }
    }

    /// Waits for one event. Keys are read last, so that each sees the effects of the previous key.
    async fn step(&mut self, turn: Option<&mut Turn<'_>>) -> anyhow::Result<()> {
        tokio::select! {
            biased;
            notice = self.ui.update() => {
                self.composer.suggest(&self.ui.cache);
                if let Some(notice) = notice {
                    self.notify(notice);
                }
            }
            () = self.stop.notified() => self.interrupt(),
            message = next_message(turn) => self.handle_message(message),
            input = self.screen.next() => match input? {
                Input::Frame => return Ok(self.draw()?),
                Input::Event(event) => self.handle(&event)?,
            },
        }
        self.screen.invalidate();
        Ok(())
    }

    fn handle_message(&mut self, message: Option<Message>) {
        self.is_in_turn = message.is_some();
        let Some(Message { body, .. }) = message else {
            return;
        };
        if matches!(body, Body::ToolResult(_)) {
            self.activity.forget_progress();
        }
        self.transcript.handle_message(body, &self.ui.cache.config);
    }

    fn notify(&mut self, notice: Passage) {
        match &mut self.panel {
            Some(panel) => panel.notice = Some(notice),
            None => self.transcript.say(&[notice]),
        }
    }
}

async fn next_message(turn: Option<&mut Turn<'_>>) -> Option<Message> {
    match turn {
        Some(turn) => turn.next().await,
        None => std::future::pending().await,
    }
}
