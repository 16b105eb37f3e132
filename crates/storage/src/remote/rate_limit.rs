//! Servers that ask for a pause: how long it is, and which hosts are being left alone.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

use chrono::NaiveDateTime;
use http::{HeaderMap, StatusCode};

use super::request_error::Refusal;
use crate::{PerProcess, notice};

/// The three forms of a date in RFC 9110, section 5.6.7.
const DATE_FORMATS: [&str; 3] =
    ["%a, %d %b %Y %H:%M:%S GMT", "%A, %d-%b-%y %H:%M:%S GMT", "%a %b %e %H:%M:%S %Y"];
/// A reset above this is a Unix time, in seconds or milliseconds, and one below it is a number of seconds.
const EARLIEST_UNIX_TIME: f64 = 1e9;
const NOTICE_EVERY: Duration = Duration::from_secs(60);

/// The hosts that have refused a request, by their origin.
static HOSTS: LazyLock<PerProcess<HashMap<String, Host>>> = LazyLock::new(PerProcess::default);

#[derive(Default)]
struct Host {
    /// When requests may be sent again, and the refusal that stopped them.
    paused: Option<(Instant, Refusal)>,
    last_notice: Option<Instant>,
}

/// Holds back all of this process's requests to the host of a refusal.
pub(super) fn pause_host(refusal: &Refusal, pause: Duration) {
    let until = Instant::now() + pause;
    let mut hosts = HOSTS.lock();
    let host = hosts.entry(refusal.origin.clone()).or_default();
    if host.paused.as_ref().is_none_or(|(earlier, _)| *earlier < until) {
        host.paused = Some((until, refusal.clone()));
    }
}

/// What a paused host would answer, with the rest of the pause as its `Retry-After`.
pub(super) fn standing_refusal(origin: &str) -> Option<Refusal> {
    let hosts = HOSTS.lock();
    let (until, refusal) = hosts.get(origin)?.paused.as_ref()?;
    let rest = until.checked_duration_since(Instant::now())?;
    Some(Refusal { retry_after: Some(rest), ..refusal.clone() })
}

/// Says why reading has slowed down, at most once a minute for each host.
pub(super) fn announce(refusal: &Refusal, max_wait: Duration) {
    {
        let mut hosts = HOSTS.lock();
        let host = hosts.entry(refusal.origin.clone()).or_default();
        if host.last_notice.is_some_and(|time| time.elapsed() < NOTICE_EVERY) {
            return;
        }
        host.last_notice = Some(Instant::now());
    }
    notice(format!(
        "{} is busy or limits the rate of requests ({refusal}); waiting for up to {} s",
        refusal.origin,
        max_wait.as_secs_f64()
    ));
}

/// How long a refusal's headers ask the client to wait.
pub(super) fn requested_wait(status: StatusCode, headers: &HeaderMap) -> Option<Duration> {
    let text = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    // A time is compared with the server's own clock, since this machine's may be wrong.
    let local_now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
    let now = text("date").and_then(unix_time).unwrap_or(local_now);
    let seconds_until = |date| Some(unix_time(date)? - now);
    let retry_after = text("retry-after").and_then(|it| number(it).or_else(|| seconds_until(it)));
    // These headers come with every reply, and are the reason only for this status.
    let quota_reset = || {
        let quotas = headers.get_all("ratelimit").iter().filter_map(|value| value.to_str().ok());
        let named = quotas.flat_map(|list| list.split(',')).filter_map(reset_of_used_quota);
        named.reduce(f64::max).or_else(|| {
            let field = |name: &str| number(text(name).or(text(&format!("x-{name}")))?);
            let is_used_up = field("ratelimit-remaining").is_none_or(|remaining| remaining <= 0.0);
            Some(match field("ratelimit-reset").filter(|_| is_used_up)? {
                millis if millis > EARLIEST_UNIX_TIME * 1000.0 => millis / 1000.0 - now,
                time if time > EARLIEST_UNIX_TIME => time - now,
                seconds => seconds,
            })
        })
    };
    let seconds = match status {
        StatusCode::TOO_MANY_REQUESTS => retry_after.or_else(quota_reset),
        _ => retry_after,
    };
    Some(Duration::from_secs_f64(seconds?.clamp(0.0, f64::from(u32::MAX))))
}

/// The seconds in an item such as `"resolvers";r=0;t=30`, unless `r` says that requests remain.
fn reset_of_used_quota(item: &str) -> Option<f64> {
    let parameter = |name| item.split(';').find_map(|part| number(part.trim().strip_prefix(name)?));
    parameter("t=").filter(|_| parameter("r=").is_none_or(|remaining| remaining == 0.0))
}

fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

fn unix_time(date: &str) -> Option<f64> {
    let parse = |format| NaiveDateTime::parse_from_str(date, format).ok();
    Some(DATE_FORMATS.into_iter().find_map(parse)?.and_utc().timestamp() as f64)
}
