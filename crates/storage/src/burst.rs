use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::{Interrupt, Object, Result};

const READS_PER_CHECK: u64 = 64;

/// Many small reads of one [`Object`], of which each depends on the last, as in a chain of headers.
///
/// A local file is opened once, and its version is checked once, which makes each read several times
/// cheaper. So nothing that was read can be trusted until [`finish`](Self::finish) has succeeded.
#[derive(Debug)]
pub struct Burst {
    object: Object,
    file: Option<File>,
    reads: u64,
}

impl Burst {
    /// Starts reading. It holds one descriptor until it is dropped.
    pub fn new(object: &Object) -> Self {
        Self { object: object.clone(), file: object.local_file(), reads: 0 }
    }

    /// Fills a buffer with the bytes from `offset` on.
    ///
    /// # Errors
    ///
    /// Those of [`Object::read_ranges`].
    pub fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.reads += 1;
        if self.reads.is_multiple_of(READS_PER_CHECK) {
            Interrupt::check()?;
        }
        match self.file.as_ref().map(|file| file.read_exact_at(buffer, offset)) {
            Some(Ok(())) => Ok(()),
            // Reading through the object gives the right error.
            _ => self.object.read_at(offset, buffer),
        }
    }

    /// Fails if the file has changed since the object was opened.
    ///
    /// # Errors
    ///
    /// [`Changed`](crate::Error::Changed) if it has.
    pub fn finish(&mut self) -> Result<()> {
        self.file.take().map(drop).map_or(Ok(()), |()| self.object.read_ranges(&mut []))
    }
}

#[cfg(test)]
mod tests {
    use crate::{Burst, Error, Storage};

    #[test]
    fn a_change_during_the_reads_shows_at_the_end() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "first").unwrap();
        let mut burst = Burst::new(&Storage::default().open(&file.path().into()).unwrap());
        let mut bytes = [0; 3];
        burst.read_at(2, &mut bytes).unwrap();
        assert_eq!(&bytes, b"rst");
        assert!(matches!(burst.read_at(3, &mut bytes), Err(Error::Truncated { .. })));
        std::fs::write(&file, "second").unwrap();
        assert!(matches!(burst.finish(), Err(Error::Changed { .. })));
    }
}
