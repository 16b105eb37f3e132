//! Reads numbers that are packed without regard to byte borders.

/// Reads bits from the most significant one of each byte on.
pub(crate) struct BitReader<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> BitReader<'a> {
    /// `None` unless `bytes` hold `count` values of `bits` bits each.
    pub(crate) fn new(bytes: &'a [u8], count: usize, bits: usize) -> Option<Self> {
        (count.checked_mul(bits)?.div_ceil(8) <= bytes.len()).then_some(Self { bytes, position: 0 })
    }

    /// The next number of up to 64 bits. Zeros follow the end of the bytes.
    #[inline]
    pub(crate) fn read(&mut self, bits: usize) -> u64 {
        let rest = self.bytes.get(self.position / 8..).unwrap_or_default();
        let window = rest.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 16];
            padded[..rest.len()].copy_from_slice(rest);
            padded
        });
        let aligned = u128::from_be_bytes(window) << (self.position % 8);
        self.position += bits;
        (aligned >> 64 >> (64 - bits)) as u64
    }
}
