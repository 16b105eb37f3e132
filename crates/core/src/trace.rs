//! Timings for an application that listens through `tracing`.

use std::time::Instant;

use sourcebook_storage::redact;
use tracing::{Dispatch, Level, Span};

use crate::Result;

/// Runs `work`, and reports how long it took as a debug event. `place` names the source.
pub(crate) fn timed<T>(action: &str, place: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let start = start_timing();
    let result = work();
    if let Some(start) = start {
        report(action, place, start, result.is_ok());
    }
    result
}

fn start_timing() -> Option<Instant> {
    tracing::event_enabled!(target: "sourcebook", Level::DEBUG).then(Instant::now)
}

fn report(action: &str, place: &str, start: Instant, ok: bool) {
    let seconds = start.elapsed().as_secs_f64();
    tracing::debug!(target: "sourcebook", source = &*redact(place), seconds, ok, "{action}");
}

/// A thread's subscriber and span, for another thread that does its work.
pub(crate) struct Context {
    subscriber: Option<Dispatch>,
    span: Span,
}

impl Context {
    pub(crate) fn current() -> Self {
        // Setting even an empty subscriber would make `tracing` stop forwarding to the `log` crate.
        let subscriber = tracing::dispatcher::get_default(|subscriber| {
            (!subscriber.is::<tracing::subscriber::NoSubscriber>()).then(|| subscriber.clone())
        });
        Self { subscriber, span: Span::current() }
    }

    pub(crate) fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        let _subscriber = self.subscriber.as_ref().map(tracing::dispatcher::set_default);
        self.span.in_scope(work)
    }
}
