//! The one adapter from blocking reads to async callers.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::Stream;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::{Block, Blocks};
use crate::{Error, Result};

/// [`Blocks`] as an async [`Stream`]. Reads run on tokio's blocking threads, one window ahead of
/// the consumer, and no thread waits while the consumer is busy.
#[derive(Debug)]
#[must_use = "a stream reads nothing until it is polled"]
pub struct BlockStream(State);

#[derive(Debug)]
enum State {
    Idle(Blocks),
    Reading(JoinHandle<(Blocks, Option<Result<Block>>)>),
    End,
}

impl Blocks {
    /// The same blocks as an async [`Stream`], to be polled within a tokio runtime.
    pub fn into_stream(self) -> BlockStream {
        BlockStream(State::Idle(self))
    }
}

fn start_reading(mut blocks: Blocks) -> Result<State> {
    let runtime = Handle::try_current().map_err(Error::invalid_argument)?;
    Ok(State::Reading(runtime.spawn_blocking(move || {
        let next = blocks.next();
        (blocks, next)
    })))
}

impl Stream for BlockStream {
    type Item = Result<Block>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        loop {
            let finished = match &mut self.0 {
                State::Reading(task) => Some(ready!(Pin::new(task).poll(context))),
                _ => None,
            };
            let (blocks, block) = match (std::mem::replace(&mut self.0, State::End), finished) {
                (State::Idle(blocks), _) => (blocks, None),
                (_, Some(Ok((blocks, Some(Ok(block)))))) => (blocks, Some(block)),
                (_, Some(Ok((_, last)))) => return Poll::Ready(last),
                (_, Some(Err(error))) => return Poll::Ready(Some(Err(Error::internal(error)))),
                (_, None) => return Poll::Ready(None),
            };
            self.0 = start_reading(blocks)?;
            if block.is_some() {
                return Poll::Ready(block.map(Ok));
            }
        }
    }
}
