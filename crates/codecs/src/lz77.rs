//! LZF and BloscLZ. In both, a control byte below 32 starts literals, and any other a match.

use crate::error::StreamError;

pub(crate) fn lzf(input: &[u8], out: &mut [u8]) -> Result<usize, StreamError> {
    let mut stream = Stream { input, out, written: 0 };
    while let Ok(control) = stream.byte() {
        match control >> 5 {
            0 => stream.literals(control + 1)?,
            short => {
                let len = short + if short == 7 { stream.byte()? } else { 0 };
                let distance = ((control & 31) << 8) + stream.byte()?;
                stream.repeat(distance + 1, len + 2)?;
            }
        }
    }
    Ok(stream.written)
}

pub(crate) fn blosclz(input: &[u8], out: &mut [u8]) -> Result<usize, StreamError> {
    /// This distance says that two more bytes are to be added to it.
    const FAR: usize = 8191;
    let mut stream = Stream { input, out, written: 0 };
    let first = stream.byte()? & 31;
    stream.literals(first + 1)?;
    while let Ok(control) = stream.byte() {
        let mut len = control >> 5;
        if len == 0 {
            stream.literals(control + 1)?;
            continue;
        }
        let mut more = if len == 7 { 255 } else { 0 };
        while more == 255 {
            more = stream.byte()?;
            len += more;
        }
        let mut distance = ((control & 31) << 8) + stream.byte()?;
        if distance == FAR {
            distance += (stream.byte()? << 8) + stream.byte()?;
        }
        stream.repeat(distance + 1, len + 2)?;
    }
    Ok(stream.written)
}

/// Short copies move this many bytes at once where there is room; what is too much is overwritten.
const WIDE: usize = 32;

struct Stream<'a> {
    input: &'a [u8],
    out: &'a mut [u8],
    written: usize,
}

impl Stream<'_> {
    fn byte(&mut self) -> Result<usize, StreamError> {
        self.input.split_off_first().map(|byte| usize::from(*byte)).ok_or(StreamError::Damaged)
    }

    /// Copies up to [`WIDE`] bytes of the input.
    fn literals(&mut self, len: usize) -> Result<(), StreamError> {
        let room = &mut self.out[self.written..];
        if let (Some(to), Some(from)) = (room.first_chunk_mut::<WIDE>(), self.input.first_chunk()) {
            *to = *from;
        } else {
            let from = self.input.get(..len).ok_or(StreamError::Damaged)?;
            room.get_mut(..len).ok_or(StreamError::TooLong)?.copy_from_slice(from);
        }
        self.input = &self.input[len..];
        self.written += len;
        Ok(())
    }

    fn repeat(&mut self, distance: usize, len: usize) -> Result<(), StreamError> {
        let from = self.written.checked_sub(distance).ok_or(StreamError::Damaged)?;
        let end = self.written + len;
        if end > self.out.len() {
            return Err(StreamError::TooLong);
        } else if len <= WIDE.min(distance) && self.written + WIDE <= self.out.len() {
            self.out.copy_within(from..from + WIDE, self.written);
        } else if distance == 1 {
            let byte = self.out[from];
            self.out[self.written..end].fill(byte);
        } else {
            // The match may overlap itself, and doubles with each copy.
            while self.written < end {
                let count = (self.written - from).min(end - self.written);
                self.out.copy_within(from..from + count, self.written);
                self.written += count;
            }
        }
        self.written = end;
        Ok(())
    }
}
