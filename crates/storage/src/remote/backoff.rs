//! How long to wait before a request is tried again, and when to give up.
//!
//! The pause doubles after each failure, from 100 ms up to 4 s, and is shortened by a random share
//! of up to half. A server's `Retry-After` header can only lengthen it.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use super::request_error::RequestError;

const MAX_TRIES: u32 = 9;
/// A server that has never answered is more likely mistyped or down than busy.
const MAX_FIRST_CONNECTS: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const MAX_PAUSE: Duration = Duration::from_secs(4);
/// How long a request is repeated while no byte of it arrives.
const MAX_TIME_WITHOUT_DATA: Duration = Duration::from_secs(100);

/// Counts the attempts at one request since it last received any data.
pub(super) struct Backoff {
    tries: u32,
    since: Instant,
}

impl Backoff {
    pub(super) fn new() -> Self {
        Self { tries: 0, since: Instant::now() }
    }

    /// Sleeps until the next attempt is due, or returns the error if there should be none.
    pub(super) async fn wait(
        &mut self,
        error: RequestError,
        has_answered: bool,
    ) -> Result<(), RequestError> {
        self.tries += 1;
        let max_tries = match error {
            RequestError::Connect(_) if !has_answered => MAX_FIRST_CONNECTS,
            _ => MAX_TRIES,
        };
        // Jitter keeps many requests from coming back at the same instant.
        let jitter = 0.5 + (RandomState::new().hash_one(0) % 512) as f64 / 1024.0;
        let mut pause = (FIRST_PAUSE * (1 << self.tries) / 2).min(MAX_PAUSE).mul_f64(jitter);
        if let RequestError::Refused(refusal) = &error {
            pause = pause.max(refusal.retry_after.unwrap_or_default());
        }
        if !error.is_transient()
            || self.tries >= max_tries
            || self.since.elapsed() + pause > MAX_TIME_WITHOUT_DATA
        {
            return Err(error);
        }
        tokio::time::sleep(pause).await;
        Ok(())
    }
}
