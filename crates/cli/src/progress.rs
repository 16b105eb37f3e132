//! A progress bar on stderr, which appears only at a terminal, and only once the work has taken a while.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const DELAY: Duration = Duration::from_millis(300);
const TICK: Duration = Duration::from_millis(100);

static IS_DRAWN: AtomicBool = AtomicBool::new(false);

/// Whether a bar is on the terminal's last line.
pub(crate) fn is_drawn() -> bool {
    IS_DRAWN.load(Ordering::Relaxed)
}

pub(crate) struct Progress {
    bar: ProgressBar,
    /// Dropping the sender ends the thread that draws.
    drawer: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Progress {
    pub(crate) fn start(label: &'static str) -> Self {
        let bar = ProgressBar::hidden()
            .with_style(style("{spinner} {msg} {elapsed}"))
            .with_message(label);
        let drawer = std::io::stderr().is_terminal().then(|| {
            let (sender, ended) = mpsc::channel();
            let bar = bar.clone();
            let draw = move || {
                let mut pause = DELAY;
                while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                    if std::mem::replace(&mut pause, TICK) == DELAY {
                        bar.set_draw_target(ProgressDrawTarget::stderr());
                        IS_DRAWN.store(true, Ordering::Relaxed);
                    }
                    // If the work has no length of its own, the bar shows what storage is busy
                    // with.
                    let activity =
                        sourcebook::Progress::current().filter(|_| bar.length().is_none());
                    bar.set_message(
                        activity.map_or(label.to_owned(), |activity| activity.to_string()),
                    );
                    bar.tick();
                }
            };
            Some((sender, std::thread::Builder::new().spawn(draw).ok()?))
        });
        Self { bar, drawer: drawer.flatten() }
    }

    pub(crate) fn update(&self, done: usize, total: Option<usize>) {
        if let Some(total) = total.filter(|_| self.bar.length().is_none()) {
            self.bar.set_length(total as u64);
            self.bar.set_style(style("{msg} {wide_bar} {percent:>3}%  {eta} left"));
        }
        self.bar.set_position(done as u64);
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner())
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((sender, drawer)) = self.drawer.take() {
            drop(sender);
            let _ = drawer.join();
        }
        self.bar.finish_and_clear();
        IS_DRAWN.store(false, Ordering::Relaxed);
    }
}
