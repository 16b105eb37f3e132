//! Blocking iterators as async streams.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::Stream;

use super::{Block, Blocks};
use crate::Result;
use crate::unblock::Task;

/// [`Blocks`] as an async [`Stream`]. Reads run on tokio's blocking threads, one window ahead of
/// the consumer, and no thread waits while the consumer is busy. Dropping it stops the read.
#[derive(Debug)]
#[must_use = "a stream reads nothing until it is polled"]
pub struct BlockStream(ReadAhead<Blocks>);

impl Blocks {
    /// The same blocks as an async [`Stream`], to be polled within a tokio runtime.
    pub fn into_stream(self) -> BlockStream {
        BlockStream(ReadAhead::Idle(self))
    }
}

impl Stream for BlockStream {
    type Item = Result<Block>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next(context)
    }
}

/// Advances an iterator on a blocking thread, one item ahead of the consumer, until its first error.
#[derive(Debug)]
pub(crate) enum ReadAhead<I: Iterator> {
    Idle(I),
    Reading(Task<(I, Option<I::Item>)>),
    End,
}

impl<T: Send + 'static, I: Iterator<Item = Result<T>> + Send + 'static> ReadAhead<I> {
    pub(crate) fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        loop {
            let finished = match self {
                Self::Reading(task) => Some(ready!(Pin::new(task).poll(context))),
                _ => None,
            };
            let (mut items, item) = match (std::mem::replace(self, Self::End), finished) {
                (Self::Idle(items), _) => (items, None),
                (_, Some(Ok((items, Some(Ok(item)))))) => (items, Some(item)),
                (_, Some(Ok((_, last)))) => return Poll::Ready(last),
                (_, Some(Err(error))) => return Poll::Ready(Some(Err(error))),
                (_, None) => return Poll::Ready(None),
            };
            *self = Self::Reading(Task::spawn(move || {
                let next = items.next();
                (items, next)
            })?);
            if item.is_some() {
                return Poll::Ready(item.map(Ok));
            }
        }
    }
}
