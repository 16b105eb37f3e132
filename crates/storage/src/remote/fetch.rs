//! Reads a part of a file with the very request that finds it.

use std::sync::Arc;

use futures_util::TryStreamExt;

use super::file;
use super::request_error::RequestError;
use super::retry::{RetryingClient, WholeFile};
use super::runtime::block_on;
use super::transport::{Fetch, Reply};
use crate::{Location, Object, Part, Result};

enum Fetched {
    /// The server sent what was asked for, of which this many bytes arrived.
    Part(Result<(Object, usize)>),
    /// The server sent the whole file, or did not say how long it is.
    Whole(WholeFile),
}

/// As [`Storage::fetch`](crate::Storage::fetch). The inner error is the server's, and the outer one is ours.
pub(super) fn fetch(
    client: &Arc<RetryingClient>,
    location: &Location,
    part: Part,
    out: &mut Vec<u8>,
) -> Result<std::result::Result<Object, RequestError>> {
    let key = location.key();
    let request = match part {
        Part::Whole { .. } => Fetch::Whole,
        Part::Start(len) => Fetch::Part(0..len.max(1)),
        Part::End(len) => Fetch::Suffix(len),
    };
    let mut furthest = 0;
    let attempt = async |has_advanced: &mut bool| {
        let reply = client.get(&key, request.clone()).await?;
        if holds_exactly(&reply, part) {
            let file = file::confirmed(client, location, &reply.stamp);
            return Ok(Fetched::Part(receive(reply, file, part, out).await));
        } else if reply.part_start.is_some() {
            return Err(RequestError::RangeIgnored);
        }
        client.take_whole(reply, &mut furthest, has_advanced).await.map(Fetched::Whole)
    };
    let file = match block_on(client.with_retries(attempt))? {
        Ok(Fetched::Part(received)) => {
            let (file, len) = received?;
            // Whatever is missing after a break is fetched as a part of this version.
            file.read_at(part.range(file.size()).start + len as u64, &mut out[len..])?;
            return Ok(Ok(file));
        }
        Ok(Fetched::Whole(whole)) => {
            Object::new(location.clone(), whole.content.len(), whole.stamp.version(), whole.content)
        }
        // An empty file has no range, and some servers take none that counts from the end.
        Err(error) if error.is_about_range() => match file::open(client, location)? {
            Ok(file) => file,
            Err(error) => return Ok(Err(error)),
        },
        Err(error) => return Ok(Err(error)),
    };
    part.read(&file, out)?;
    Ok(Ok(file))
}

fn holds_exactly(reply: &Reply, part: Part) -> bool {
    let Some(size) = reply.stamp.size.filter(|_| reply.encoding.is_none()) else { return false };
    let range = part.range(size);
    reply.part_start.map_or(range == (0..size), |start| start == range.start)
}

/// Copies the body into `out` until it ends or breaks off, and says how much of it came.
async fn receive(
    mut reply: Reply,
    file: Object,
    part: Part,
    out: &mut Vec<u8>,
) -> Result<(Object, usize)> {
    part.make_room(&file, out)?;
    let mut received = 0;
    // Reading to the end of the body lets the connection be reused.
    while let Ok(Some(bytes)) = reply.body.try_next().await
        && received < out.len()
    {
        let len = bytes.len().min(out.len() - received);
        out[received..][..len].copy_from_slice(&bytes[..len]);
        received += len;
    }
    Ok((file, received))
}
