//! How long to wait before a request is tried again, and when to give up.
//!
//! The pause doubles after each attempt, from 100 ms up to 4 s, and is shortened by a random share
//! of up to half. A server can only lengthen it. Waiting for a rate limit is counted apart from
//! failures, against the limit that the user can set.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use super::rate_limit;
use super::request_error::{Refusal, RequestError};

const MAX_FAILURES: u32 = 9;
/// A server that has never answered is more likely mistyped or down than busy.
const MAX_FIRST_CONNECTS: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const MAX_PAUSE: Duration = Duration::from_secs(4);
/// How long a failing request is repeated while no byte of it arrives.
const MAX_TIME_WITHOUT_DATA: Duration = Duration::from_secs(100);
/// A shorter wait is not worth a notice.
const NOTICED_WAIT: Duration = Duration::from_secs(1);

/// Counts the attempts at one request since it last received any data.
pub(super) struct Backoff {
    max_wait: Duration,
    /// The attempts that a rate limit refused, those that met status 503, and the other failed ones.
    limited: u32,
    unavailable: u32,
    failures: u32,
    /// When the first attempt began, plus the waits for rate limits.
    since: Instant,
    /// How long rate limits have held the request back.
    waited: Duration,
}

impl Backoff {
    pub(super) fn new(max_wait: Duration) -> Self {
        Self {
            max_wait,
            limited: 0,
            unavailable: 0,
            failures: 0,
            since: Instant::now(),
            waited: Duration::ZERO,
        }
    }

    /// Starts the wait for rate limits afresh, because the server is letting other requests through.
    pub(super) fn note_progress(&mut self) {
        self.limited = 0;
        self.waited = Duration::ZERO;
    }

    /// Sleeps until the next attempt is due, or returns the error if there should be none.
    pub(super) async fn wait(
        &mut self,
        error: RequestError,
        has_answered: bool,
    ) -> Result<(), RequestError> {
        if !error.is_transient() {
            return Err(error);
        }
        let pause = match error {
            RequestError::Refused(refusal) if refusal.is_rate_limit() => {
                self.after_rate_limit(refusal)?
            }
            RequestError::Refused(refusal) if refusal.status == 503 => {
                self.after_outage(refusal)?
            }
            RequestError::Connect(_) if !has_answered => {
                self.after_failure(error, MAX_FIRST_CONNECTS)?
            }
            _ => self.after_failure(error, MAX_FAILURES)?,
        };
        tokio::time::sleep(pause).await;
        Ok(())
    }

    fn after_rate_limit(&mut self, refusal: Box<Refusal>) -> Result<Duration, RequestError> {
        let pause = next_pause(&mut self.limited).max(refusal.retry_after.unwrap_or_default());
        self.waited += pause;
        if self.waited > self.max_wait {
            return Err(self.waited_too_long(refusal));
        }
        self.since += pause;
        // S3 slows down one prefix of one bucket, on a host that serves a whole region.
        if refusal.retry_after.is_some() || refusal.status == 429 {
            rate_limit::pause_host(&refusal, refusal.retry_after.unwrap_or(pause));
        }
        if self.waited >= NOTICED_WAIT {
            rate_limit::announce(&refusal, self.max_wait);
        }
        Ok(pause)
    }

    /// A server that is unavailable, and does not say for how long, may be restarting or gone.
    fn after_outage(&mut self, refusal: Box<Refusal>) -> Result<Duration, RequestError> {
        let pause = next_pause(&mut self.unavailable);
        let total = self.since.elapsed() + pause;
        if total > MAX_TIME_WITHOUT_DATA {
            return Err(RequestError::Refused(refusal));
        } else if total > self.max_wait {
            return Err(self.waited_too_long(refusal));
        } else if pause >= NOTICED_WAIT {
            rate_limit::announce(&refusal, self.max_wait.min(MAX_TIME_WITHOUT_DATA));
        }
        Ok(pause)
    }

    fn after_failure(
        &mut self,
        error: RequestError,
        max_failures: u32,
    ) -> Result<Duration, RequestError> {
        let pause = next_pause(&mut self.failures);
        if self.failures >= max_failures || self.since.elapsed() + pause > MAX_TIME_WITHOUT_DATA {
            return Err(error);
        }
        Ok(pause)
    }

    fn waited_too_long(&self, mut refusal: Box<Refusal>) -> RequestError {
        refusal.exceeded_wait = Some(self.max_wait);
        RequestError::Refused(refusal)
    }
}

/// Counts one more attempt, and gives the pause after it.
fn next_pause(attempts: &mut u32) -> Duration {
    // Jitter keeps many requests from coming back at the same instant.
    let jitter = 0.5 + (RandomState::new().hash_one(0) % 512) as f64 / 1024.0;
    let doubled = FIRST_PAUSE * 2u32.saturating_pow(*attempts);
    *attempts += 1;
    doubled.min(MAX_PAUSE).mul_f64(jitter)
}
