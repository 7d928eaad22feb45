//! Follows one pooled process, and passes its output on to the callers that are connected.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;
use std::time::Duration;

use mcpier_protocol::lines::LineSender;
use mcpier_protocol::server::Change;
use mcpier_protocol::{CallerId, Error, Json, List, Observer, OutputLine, lock};
use tokio::sync::broadcast;
use tokio::time::Instant;

use super::wire::Notice;

/// How many lines of a server's output are kept for the next caller, which masks and logs them.
const BACKLOG_LINES: usize = 200;
/// How many lines every caller is shown when the server ends.
const LAST_LINES: usize = 12;
const MAX_LINE_BYTES: usize = 64 * 1024;
/// A caller with more than this left to read is sent no more of the output for now.
const MAX_UNREAD_OUTPUT_BYTES: usize = 1024 * 1024;

pub struct Monitor {
    changes: broadcast::Sender<Change>,
    state: Mutex<State>,
}

struct State {
    pid: Option<u32>,
    callers: BTreeMap<CallerId, LineSender>,
    last_used: Instant,
    /// The output that no caller has received yet.
    backlog: VecDeque<Notice>,
    last_lines: VecDeque<OutputLine>,
    /// Counts the server's announcements that its tools changed.
    tools_version: u64,
    /// The result of `tools/list`, if that was read since the last change.
    tools: Option<Json>,
}

impl Monitor {
    pub fn new() -> Self {
        Self {
            changes: broadcast::Sender::new(64),
            state: Mutex::new(State {
                pid: None,
                callers: BTreeMap::new(),
                last_used: Instant::now(),
                backlog: VecDeque::new(),
                last_lines: VecDeque::new(),
                tools_version: 0,
                tools: None,
            }),
        }
    }

    pub fn pid(&self) -> Option<u32> {
        lock(&self.state).pid
    }

    pub fn changes(&self) -> broadcast::Receiver<Change> {
        self.changes.subscribe()
    }

    /// Adds a caller, and sends it the process id and the backlog.
    pub fn add_caller(&self, caller: CallerId, output: LineSender) {
        let mut state = lock(&self.state);
        let pid = state.pid.map(Notice::Started);
        for notice in pid.into_iter().chain(state.backlog.drain(..)) {
            output.offer(notice.encode());
        }
        state.callers.insert(caller, output);
    }

    pub fn remove_caller(&self, caller: CallerId) {
        let mut state = lock(&self.state);
        state.callers.remove(&caller);
        state.last_used = Instant::now();
    }

    pub fn callers(&self) -> usize {
        lock(&self.state).callers.len()
    }

    /// How long the server has had no caller; `None` while it has one.
    pub fn idle_time(&self) -> Option<Duration> {
        let state = lock(&self.state);
        state.callers.is_empty().then(|| state.last_used.elapsed())
    }

    pub fn has_backlog(&self) -> bool {
        !lock(&self.state).backlog.is_empty()
    }

    /// The output that no caller has received yet, oldest first.
    pub fn take_backlog(&self) -> VecDeque<Notice> {
        std::mem::take(&mut lock(&self.state).backlog)
    }

    /// The last lines of output, whichever caller received them.
    pub fn last_lines(&self) -> Notice {
        Notice::LastLines(lock(&self.state).last_lines.iter().cloned().collect())
    }

    /// The cached result of `tools/list`, or else the result of `read`.
    pub async fn tools(
        &self,
        read: impl Future<Output = Result<Json, Error>>,
    ) -> Result<Json, Error> {
        let version = {
            let state = lock(&self.state);
            if let Some(tools) = &state.tools {
                return Ok(tools.clone());
            }
            state.tools_version
        };
        let tools = read.await?;
        let mut state = lock(&self.state);
        if state.tools_version == version {
            state.tools = Some(tools.clone());
        }
        Ok(tools)
    }

    /// Sends a line of output to one caller only, since all callers write to the same log.
    fn deliver(&self, text: &str, is_noise: bool) {
        // Cutting the line could leave part of a secret, which masking would not recognise.
        let text = if text.len() <= MAX_LINE_BYTES {
            text.to_owned()
        } else {
            "(a line of more than 64 KiB)".to_owned()
        };
        let line = OutputLine { text, is_noise };
        let state = &mut *lock(&self.state);
        if !line.text.trim().is_empty() {
            push_bounded(&mut state.last_lines, line.clone(), LAST_LINES);
        }
        push_bounded(&mut state.backlog, Notice::Output(line), BACKLOG_LINES);

        // Most of each queue stays free for answers.
        let has_room = |output: &&LineSender| {
            output.is_mostly_free() && output.unwritten_bytes() < MAX_UNREAD_OUTPUT_BYTES
        };
        while let Some(output) = state.callers.values().find(has_room)
            && let Some(notice) = state.backlog.pop_front()
        {
            output.offer(notice.encode());
        }
    }
}

fn push_bounded<T>(queue: &mut VecDeque<T>, item: T, limit: usize) {
    if queue.len() == limit {
        queue.pop_front();
    }
    queue.push_back(item);
}

impl Observer for Monitor {
    fn started(&self, pid: u32) {
        let mut state = lock(&self.state);
        state.pid = Some(pid);
        state.last_lines.clear();
        for output in state.callers.values() {
            output.offer(Notice::Started(pid).encode());
        }
    }

    fn output(&self, line: &str) {
        self.deliver(line, false);
    }

    fn noise(&self, line: &str) {
        self.deliver(line, true);
    }

    fn list_changed(&self, list: List) {
        if list == List::Tools {
            let mut state = lock(&self.state);
            state.tools_version += 1;
            state.tools = None;
        }
        let _ = self.changes.send(Change::List(list));
    }

    fn resource_updated(&self, uri: &str) {
        let _ = self.changes.send(Change::Resource(uri.to_owned()));
    }
}
