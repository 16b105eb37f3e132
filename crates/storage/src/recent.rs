//! A small cache of the values that were used last.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::PerProcess;

/// No value counts as less than this share of the budget, since keys are compared one by one.
const MAX_VALUES: usize = 128;

/// Keeps values within a budget of memory, and drops the least recently used first. A value counts as
/// a quarter of the budget at most, so the last four are kept whatever their size.
pub struct Recent<K, V> {
    budget: usize,
    /// The most recently used comes first.
    slots: PerProcess<VecDeque<Arc<Slot<K, V>>>>,
}

struct Slot<K, V> {
    key: K,
    bytes: AtomicUsize,
    value: PerProcess<Option<V>>,
}

impl<K: PartialEq, V: Clone> Recent<K, V> {
    /// An empty cache for about `budget` bytes.
    pub fn new(budget: usize) -> Self {
        Self { budget, slots: PerProcess::default() }
    }

    /// The value for a key. If there is none, `make` gives it with its size in bytes, while the other
    /// threads that want it wait.
    ///
    /// # Errors
    ///
    /// Those of `make`, which are not kept.
    pub fn get_or_make<E>(
        &self,
        key: K,
        make: impl FnOnce() -> Result<(V, usize), E>,
    ) -> Result<V, E> {
        let slot = self.slot(key);
        let mut kept = slot.value.lock();
        if let Some(value) = &*kept {
            return Ok(value.clone());
        }
        let made = make();
        if let Ok((value, bytes)) = &made {
            slot.bytes.store(*bytes, Relaxed);
            *kept = Some(value.clone());
        }
        self.trim();
        made.map(|(value, _)| value)
    }

    fn slot(&self, key: K) -> Arc<Slot<K, V>> {
        let mut slots = self.slots.lock();
        let known = slots.iter().position(|slot| slot.key == key).and_then(|at| slots.remove(at));
        let slot = known.unwrap_or_else(|| {
            Arc::new(Slot { key, bytes: AtomicUsize::new(0), value: PerProcess::default() })
        });
        slots.push_front(slot.clone());
        slot
    }

    fn trim(&self) {
        let mut slots = self.slots.lock();
        let mut total = 0usize;
        let fitting = slots.iter().take_while(|slot| {
            let bytes = slot.bytes.load(Relaxed).max(self.budget / MAX_VALUES);
            total += bytes.min(self.budget / 4);
            total <= self.budget
        });
        let count = fitting.count();
        slots.truncate(count);
    }
}

impl<K, V> std::fmt::Debug for Recent<K, V> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Recent").field("budget", &self.budget).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::Recent;

    #[test]
    fn the_least_recently_used_value_goes_first() {
        let recent = Recent::new(1000);
        let get = |key, value| recent.get_or_make(key, || Ok::<_, ()>((value, 400))).unwrap();
        assert_eq!([get('a', 1), get('b', 2), get('a', 3)], [1, 2, 1]);
        assert_eq!([get('c', 4), get('d', 5), get('e', 6)], [4, 5, 6]);
        assert_eq!([get('a', 7), get('b', 8)], [1, 8]);
    }
}
