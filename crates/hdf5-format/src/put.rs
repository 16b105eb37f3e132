//! Appends the little-endian fields of a structure. Addresses and lengths always take 8 bytes.

/// The address of nothing, and the limit of an axis that has none.
pub const UNDEFINED: u64 = u64::MAX;

/// Builds a structure field by field.
pub trait Put {
    /// Appends the lowest `len` bytes of a number.
    fn number(&mut self, value: u64, len: usize) -> &mut Self;

    /// Appends bytes as they are.
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self;

    /// Appends zeros up to a multiple of 8 bytes.
    fn pad(&mut self) -> &mut Self;

    /// Appends the lowest `len` bytes of a count or a size.
    fn count(&mut self, value: usize, len: usize) -> &mut Self {
        self.number(value as u64, len)
    }

    /// Appends an address.
    fn address(&mut self, address: u64) -> &mut Self {
        self.number(address, 8)
    }
}

impl Put for Vec<u8> {
    #[inline]
    fn number(&mut self, value: u64, len: usize) -> &mut Self {
        self.bytes(&value.to_le_bytes()[..len])
    }

    #[inline]
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.extend_from_slice(bytes);
        self
    }

    #[inline]
    fn pad(&mut self) -> &mut Self {
        self.resize(self.len().next_multiple_of(8), 0);
        self
    }
}
