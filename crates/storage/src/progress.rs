//! What the user should see while storage works: progress, and notices.

use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, PoisonError, RwLock};

use crate::PerProcess;

static RUNNING: LazyLock<PerProcess<Vec<Arc<Job>>>> = LazyLock::new(PerProcess::default);
static NOTICE_HANDLER: RwLock<Option<NoticeHandler>> = RwLock::new(None);

type NoticeHandler = fn(&str);

#[derive(Debug)]
struct Job {
    label: &'static str,
    done: AtomicU64,
    total: AtomicU64,
}

/// Long work on bytes, such as a download. It ends when it is dropped.
///
/// Work under one label adds up to one [`Activity`]. Nothing is drawn here: a program polls
/// [`Progress::current`] when it suits it.
#[derive(Debug)]
pub struct Progress(Arc<Job>);

/// How far some work has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Activity {
    /// A word such as "Downloading".
    pub label: &'static str,
    /// The bytes so far.
    pub done: u64,
    /// The bytes that are known to be due. It is less than `done` if a length is unknown.
    pub total: u64,
}

impl Progress {
    /// Starts work on `total` bytes, or on an unknown number if that is zero.
    pub fn start(label: &'static str, total: u64) -> Self {
        let mut running = RUNNING.lock();
        running.retain(is_running);
        let job = running.iter().find(|job| job.label == label).cloned().unwrap_or_else(|| {
            let job = Arc::new(Job { label, done: 0.into(), total: 0.into() });
            running.push(job.clone());
            job
        });
        job.total.fetch_add(total, Relaxed);
        Self(job)
    }

    /// Counts some more bytes as done.
    pub fn advance(&self, bytes: u64) {
        self.0.done.fetch_add(bytes, Relaxed);
    }

    /// How many tasks are running under this label, including this one.
    #[cfg(feature = "remote")]
    pub(crate) fn sharers(&self) -> usize {
        Arc::strong_count(&self.0).saturating_sub(1).max(1)
    }

    /// The work that began first, of all that is running in this process.
    pub fn current() -> Option<Activity> {
        RUNNING.lock().iter().find(|job| is_running(job)).map(|job| Activity {
            label: job.label,
            done: job.done.load(Relaxed),
            total: job.total.load(Relaxed),
        })
    }
}

fn is_running(job: &Arc<Job>) -> bool {
    Arc::strong_count(job) > 1
}

impl std::fmt::Display for Activity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.label, crate::ByteSize(self.done))?;
        match self.total {
            total if total >= self.done.max(1) => {
                let percent = u128::from(self.done) * 100 / u128::from(total);
                write!(f, " of {} ({percent}%)", crate::ByteSize(total))
            }
            _ => Ok(()),
        }
    }
}

/// Tells the user something that is no error, such as that a cached copy stood in for a server.
///
/// It becomes a `tracing` warning with the target `sourcebook`, and goes to the handler of
/// [`on_notice`]. If neither listens, it goes to standard error.
pub fn notice(text: impl AsRef<str>) {
    send_notice(&crate::redact(text.as_ref()));
}

fn send_notice(text: &str) {
    tracing::warn!(target: "sourcebook", "{}", printable(text));
    // An application that has a subscriber decides through its filter what is shown.
    let has_subscriber =
        tracing::dispatcher::get_default(|it| !it.is::<tracing::subscriber::NoSubscriber>());
    let handler = *NOTICE_HANDLER.read().unwrap_or_else(PoisonError::into_inner);
    match handler {
        Some(handler) => handler(text),
        None if has_subscriber => {}
        None => drop(writeln!(std::io::stderr(), "note: {}", printable(text))),
    }
}

/// Sends this process's notices to `handler`, which any thread may call.
pub fn on_notice(handler: fn(&str)) {
    *NOTICE_HANDLER.write().unwrap_or_else(PoisonError::into_inner) = Some(handler);
}

fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{FFFD}")
}
