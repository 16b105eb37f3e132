//! The tokio runtime behind the blocking interface. It starts with the first request of a process,
//! and a forked child leaves its parent's alone and starts its own.

use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{Error, Interrupt, PerProcess, Result, max_requests};

const MAX_WORKERS: usize = 4;
const CHECK_EVERY: Duration = Duration::from_millis(100);

static SHARED: LazyLock<PerProcess<Option<&Shared>>> = LazyLock::new(PerProcess::default);

struct Shared {
    runtime: Runtime,
    requests: Semaphore,
}

fn shared() -> Result<&'static Shared> {
    let mut shared = SHARED.lock();
    if let Some(shared) = *shared {
        return Ok(shared);
    }
    let workers = thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_WORKERS));
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(workers).thread_name("sourcebook-net").enable_io().enable_time();
    let runtime =
        builder.build().map_err(|error| Error::from_io("the network's runtime", error))?;
    Ok(shared
        .insert(Box::leak(Box::new(Shared { runtime, requests: Semaphore::new(max_requests()) }))))
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Polls `work` on this thread, while the runtime drives its sockets and timers. Unlike tokio's own
/// `block_on`, it may be called within another runtime, and it can be interrupted.
pub(super) fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    let mut work = pin!(work);
    let mut output = None;
    poll_until_ready(&mut |context| work.as_mut().poll(context).map(|done| output = Some(done)))?;
    Ok(output.expect("the future was ready"))
}

/// The body of [`block_on`], which is not generic so that it is compiled only once.
fn poll_until_ready(poll: &mut dyn FnMut(&mut Context<'_>) -> Poll<()>) -> Result<()> {
    let _entered = shared()?.runtime.enter();
    // The cooperative budget of a caller's task would run out here, and never be renewed.
    let mut work = pin!(tokio::task::coop::unconstrained(std::future::poll_fn(poll)));
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    while work.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
        thread::park_timeout(CHECK_EVERY);
        Interrupt::check()?;
    }
    Ok(())
}

/// Waits until fewer than [`max_requests`] requests are in flight. The permit counts as one more.
pub(super) async fn request_permit() -> Option<SemaphorePermit<'static>> {
    shared().ok()?.requests.acquire().await.ok()
}
