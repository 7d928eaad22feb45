//! The audit log: one record for each call, read and prompt, through any interface.
//!
//! A request that is still under way after a few milliseconds first gets a line of its own, its
//! *trace*, in case the process is killed. A reader shows a trace only if no record follows it.

mod line;
mod query;
mod repeats;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use foldhash::HashMap;
use mcpier_protocol::{Json, lock};
use tokio::runtime::Handle;

use self::line::{Context, Head};
pub use self::query::AuditQuery;
use self::repeats::Repeats;
use super::log::{Log, LogWriter};
use super::shared::Shared;
use super::{CallRecord, Event, Outcome};
use crate::config::{Config, Mask};

const KEPT_FOR: Duration = Duration::from_secs(90 * 24 * 60 * 60);
/// How often traces and folded refusals are written, while there are any.
const TICK: Duration = Duration::from_millis(3);

pub(super) struct AuditLog {
    writer: Arc<LogWriter>,
    project: Json,
    has_arguments: bool,
    /// Starts at random, so that the ids of several processes differ.
    next_id: AtomicU64,
    waiting: Mutex<Waiting>,
}

/// What the next tick may have to write.
#[derive(Default)]
struct Waiting {
    untraced: HashMap<u64, Head>,
    repeats: Repeats,
    is_ticking: bool,
}

/// A request that has been let through to its server.
pub(super) struct Sent(Head);

impl AuditLog {
    pub fn new(shared: &Shared, config: &Config) -> Arc<Self> {
        let log = Log::kept_for(shared.logs_dir().join("audit.jsonl"), KEPT_FOR);
        let events = shared.events.clone();
        let warn = move |problem| {
            let _ = events.send(Event::Warning(format!(
                "the audit log is incomplete: {problem}"
            )));
        };
        Arc::new(Self {
            writer: LogWriter::new(log, warn),
            project: Json::of(&config.project_root().to_string_lossy()),
            has_arguments: config.switch("MCPIER_AUDIT_ARGUMENTS").is_some(),
            next_id: AtomicU64::new(uuid::Uuid::new_v4().as_u64_pair().1),
            waiting: Mutex::default(),
        })
    }

    pub fn log(&self) -> &Log {
        self.writer.log()
    }

    /// Notes that a request is about to be sent. `mask` gives that of its server.
    pub fn begin(
        self: &Arc<Self>,
        record: &CallRecord<'_>,
        mask: impl Fn() -> Mask,
    ) -> Option<Sent> {
        let head = self.head(record, mask)?;
        let mut waiting = lock(&self.waiting);
        waiting.untraced.insert(head.id, head.clone());
        self.keep_ticking(&mut waiting);
        Some(Sent(head))
    }

    /// Records how a request has ended, whether or not it was `sent`.
    pub fn end(
        self: &Arc<Self>,
        sent: Option<Sent>,
        record: &CallRecord<'_>,
        mask: impl Fn() -> Mask,
    ) {
        let Some(head) = sent.map(|sent| sent.0).or_else(|| self.head(record, mask)) else {
            return;
        };
        let mut waiting = lock(&self.waiting);
        waiting.untraced.remove(&head.id);
        let is_refused = matches!(record.outcome, Outcome::Refused | Outcome::Overloaded);
        if is_refused && waiting.repeats.fold(record, &head) {
            self.keep_ticking(&mut waiting);
        } else {
            head.write_record(&self.writer, record.outcome, record.duration);
        }
    }

    /// Writes all that is waiting. This blocks.
    pub fn flush(&self) {
        let mut waiting = lock(&self.waiting);
        self.write_traces(&mut waiting);
        waiting.repeats.write_all(&self.writer);
        drop(waiting);
        self.writer.flush();
    }

    fn head(&self, record: &CallRecord<'_>, mask: impl Fn() -> Mask) -> Option<Head> {
        let context = Context {
            id: self.next_id.fetch_add(1, Ordering::Relaxed),
            project: &self.project,
            has_arguments: self.has_arguments,
        };
        Head::new(record, &context, mask)
    }

    fn write_traces(&self, waiting: &mut Waiting) {
        for (_, head) in waiting.untraced.drain() {
            head.write_trace(&self.writer);
        }
    }

    fn keep_ticking(self: &Arc<Self>, waiting: &mut Waiting) {
        if waiting.is_ticking {
            return;
        }
        let Ok(runtime) = Handle::try_current() else {
            return;
        };
        waiting.is_ticking = true;
        let audit = Arc::downgrade(self);
        runtime.spawn(async move {
            tokio::time::sleep(TICK).await;
            if let Some(audit) = audit.upgrade() {
                audit.tick();
            }
        });
    }

    fn tick(self: &Arc<Self>) {
        let mut waiting = lock(&self.waiting);
        waiting.is_ticking = false;
        self.write_traces(&mut waiting);
        if waiting.repeats.write_settled(&self.writer) {
            self.keep_ticking(&mut waiting);
        }
    }
}

impl Drop for AuditLog {
    fn drop(&mut self) {
        self.flush();
    }
}
