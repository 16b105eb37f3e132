//! The one adapter from blocking work to async callers.

use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use crate::{Error, Interrupt, Result, trace};

/// Runs blocking work on one of tokio's blocking threads. Dropping the future stops the reads within it.
///
/// Every method whose name ends in `_async` is this around its blocking form. Use it for anything that
/// has no such method, or to make several calls in one step.
///
/// ```
/// # async fn count(source: sourcebook_core::Source) -> sourcebook_core::Result<usize> {
/// let labels = sourcebook_core::unblock(move || source.labels()).await?;
/// # Ok(labels.len()) }
/// ```
///
/// # Errors
///
/// The error of `work`. [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the future is polled
/// outside a tokio runtime, and [`Internal`](crate::ErrorKind::Internal) if `work` panics or the runtime
/// shuts down.
pub async fn unblock<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    Task::spawn(work)?.await?
}

/// Work on a blocking thread, which is interrupted when this is dropped.
#[derive(Debug)]
pub(crate) struct Task<T> {
    handle: JoinHandle<T>,
    interrupt: Interrupt,
}

impl<T: Send + 'static> Task<T> {
    pub(crate) fn spawn(work: impl FnOnce() -> T + Send + 'static) -> Result<Self> {
        let runtime = Handle::try_current().map_err(Error::invalid_argument)?;
        let interrupt = Interrupt::when(|| false);
        let shared = interrupt.clone();
        let context = trace::Context::current();
        let handle = runtime.spawn_blocking(move || context.run(|| shared.run(work)));
        Ok(Self { handle, interrupt })
    }
}

impl<T> Future for Task<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        Pin::new(&mut self.handle).poll(context).map_err(Error::internal)
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        // Work that has finished may have left threads behind that still serve its result.
        if !self.handle.is_finished() {
            self.interrupt.stop();
            self.handle.abort();
        }
    }
}
