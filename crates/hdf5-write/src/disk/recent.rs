//! The pages that trees were last read from. Each step of a writer walks much the same path.

use std::io;

use super::page::PAGE;

const SLOTS: usize = 16;

#[derive(Default)]
pub(super) struct RecentPages {
    /// Each page's address and bytes, the last used first.
    pages: Vec<(u64, Vec<u8>)>,
}

impl RecentPages {
    /// Bytes that lie within a page. `read` fills a page from its address.
    pub(super) fn get(
        &mut self,
        address: u64,
        len: usize,
        read: impl FnOnce(u64, &mut [u8]) -> io::Result<()>,
    ) -> io::Result<&[u8]> {
        let start = address - address % PAGE;
        if let Some(at) = self.pages.iter().position(|(page_start, _)| *page_start == start) {
            self.pages[..=at].rotate_right(1);
        } else {
            let oldest = (self.pages.len() == SLOTS).then(|| self.pages.pop()).flatten();
            let mut page = oldest.map_or_else(|| vec![0; PAGE as usize], |(_, page)| page);
            read(start, &mut page)?;
            self.pages.insert(0, (start, page));
        }
        Ok(&self.pages[0].1[(address - start) as usize..][..len])
    }

    /// Applies a write to the cached pages that it touches.
    pub(super) fn update(&mut self, address: u64, bytes: &[u8]) {
        for (start, page) in &mut self.pages {
            let from = address.max(*start);
            let to = (address + bytes.len() as u64).min(*start + PAGE);
            if from < to {
                let shared = &bytes[(from - address) as usize..(to - address) as usize];
                page[(from - *start) as usize..][..shared.len()].copy_from_slice(shared);
            }
        }
    }
}
