//! Finds the separators and line ends that lie outside quotes, 64 bytes at a time.
//!
//! Each kind of byte becomes a mask with one bit for each byte of a block. The quotes' mask then gives
//! the quoted stretches with a few shifts, so no step looks at single bytes.

use memchr::{memchr, memrchr2};

pub(super) const BLOCK_BYTES: usize = 64;

/// A dialect that has only a separator of one byte, and perhaps a quote.
#[derive(Clone, Copy, Debug)]
pub(super) struct Syntax {
    pub(super) separator: u8,
    pub(super) quote: Option<u8>,
}

/// The bytes of one block that lie outside quotes. The lowest bit stands for the first byte.
#[derive(Clone, Copy)]
pub(super) struct Marks {
    pub(super) separators: u64,
    pub(super) line_feeds: u64,
    pub(super) returns: u64,
}

/// Goes through a text that starts with a record.
pub(super) struct Scanner {
    syntax: Syntax,
    /// All ones if the last block ended within quotes, and otherwise zero.
    inside: u64,
    /// One if the last block ended with a separator or a line end.
    after_break: u64,
    /// One if the last block ended with a closing quote.
    after_closing: u64,
    /// Whether there was a quote at all.
    pub(super) has_quotes: bool,
    /// Whether a quote was doubled, or was plain text because it did not start its field.
    pub(super) has_inner_quotes: bool,
}

impl Syntax {
    /// The length of the whole records in a text that starts with one.
    pub(super) fn whole_records(self, text: &[u8]) -> usize {
        if self.quote.is_none_or(|quote| memchr(quote, text).is_none()) {
            return memrchr2(b'\n', b'\r', text).map_or(0, |at| at + 1);
        }
        let mut end = 0;
        Scanner::new(self).scan(text, |start, marks| {
            let line_ends = marks.line_feeds | marks.returns;
            let after_last = start + BLOCK_BYTES - line_ends.leading_zeros() as usize;
            end = std::hint::select_unpredictable(line_ends == 0, end, after_last);
        });
        end
    }
}

impl Scanner {
    pub(super) fn new(syntax: Syntax) -> Self {
        Self {
            syntax,
            inside: 0,
            after_break: 1,
            after_closing: 0,
            has_quotes: false,
            has_inner_quotes: false,
        }
    }

    pub(super) fn is_inside_quotes(&self) -> bool {
        self.inside != 0
    }

    /// Calls `visit` with the offset and the marks of each block.
    #[inline(always)]
    pub(super) fn scan(&mut self, text: &[u8], mut visit: impl FnMut(usize, Marks)) {
        // No separator or quote is this byte, since they are ASCII.
        let mut padded = [0xFF; BLOCK_BYTES];
        let (blocks, rest) = text.as_chunks::<BLOCK_BYTES>();
        padded[..rest.len()].copy_from_slice(rest);
        for index in 0..=blocks.len() {
            visit(index * BLOCK_BYTES, self.marks(blocks.get(index).unwrap_or(&padded)));
        }
    }

    #[inline(always)]
    fn marks(&mut self, block: &[u8; BLOCK_BYTES]) -> Marks {
        let separators = positions(block, self.syntax.separator);
        let line_feeds = positions(block, b'\n');
        let returns = positions(block, b'\r');
        let quotes = self.syntax.quote.map_or(0, |quote| positions(block, quote));
        let breaks = separators | line_feeds | returns;
        self.has_quotes |= quotes != 0;
        let outside = if self.has_quotes { !self.quoted(quotes, breaks) } else { u64::MAX };
        self.after_break = breaks >> 63;
        Marks {
            separators: separators & outside,
            line_feeds: line_feeds & outside,
            returns: returns & outside,
        }
    }

    /// The bytes from each opening quote up to its closing one. A doubled quote closes one stretch and
    /// opens the next. Any other quote opens a stretch only at the start of a field.
    #[inline(always)]
    fn quoted(&mut self, mut quotes: u64, breaks: u64) -> u64 {
        let field_starts = (breaks << 1) | self.after_break;
        loop {
            let inside = running_parity(quotes) ^ self.inside;
            let closing = quotes & !inside;
            let within_fields = quotes & inside & !field_starts;
            self.has_inner_quotes |= within_fields != 0;
            let literal = within_fields & !((closing << 1) | self.after_closing);
            if literal == 0 {
                self.inside = (inside >> 63).wrapping_neg();
                self.after_closing = closing >> 63;
                return inside;
            }
            // Only the first is certain, since it changes the meaning of all that follow it.
            quotes ^= literal & literal.wrapping_neg();
        }
    }
}

/// Sets each bit at or below which an odd number of bits is set.
#[inline(always)]
fn running_parity(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |bits, shift| bits ^ (bits << shift))
}

/// The bytes of a block that equal `wanted`.
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code, reason = "the compiler does not find these instructions by itself")]
#[inline(always)]
fn positions(block: &[u8; BLOCK_BYTES], wanted: u8) -> u64 {
    use std::arch::x86_64::{_mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8, _mm_set1_epi8};

    let mut mask = 0;
    for (index, part) in block.as_chunks::<16>().0.iter().enumerate() {
        // SAFETY: every x86-64 processor has SSE2. The load reads the 16 bytes of `part`, and needs
        // no alignment.
        let bits = unsafe {
            let bytes = _mm_loadu_si128(part.as_ptr().cast());
            _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(wanted.cast_signed())))
        };
        mask |= u64::from(bits as u16) << (16 * index);
    }
    mask
}

#[cfg(not(target_arch = "x86_64"))]
use self::positions_by_words as positions;

/// As `positions`, with arithmetic on words of eight bytes, for other processors.
#[cfg(any(test, not(target_arch = "x86_64")))]
#[inline(always)]
fn positions_by_words(block: &[u8; BLOCK_BYTES], wanted: u8) -> u64 {
    const LOW_BITS: u64 = u64::from_ne_bytes([0x7F; 8]);
    /// Moves the top bits of the eight bytes into the highest byte.
    const GATHER: u64 = 0x0002_0408_1020_4081;

    let mut mask = 0;
    for (index, part) in block.as_chunks::<8>().0.iter().enumerate() {
        let differences = u64::from_le_bytes(*part) ^ u64::from_ne_bytes([wanted; 8]);
        let equal = !(((differences & LOW_BITS) + LOW_BITS) | differences | LOW_BITS);
        mask |= (equal.wrapping_mul(GATHER) >> 56) << (8 * index);
    }
    mask
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_processor_finds_the_same_positions() {
        let block = std::array::from_fn(|at| [b',', b'-', 0xAC, 0, b','][at * at % 7 % 5]);
        for wanted in [b',', b'-', 0, b'x'] {
            let bit = |at: usize| u64::from(block[at] == wanted) << at;
            let expected: u64 = (0..BLOCK_BYTES).map(bit).sum();
            assert_eq!(positions(&block, wanted), expected);
            assert_eq!(positions_by_words(&block, wanted), expected);
        }
    }
}
