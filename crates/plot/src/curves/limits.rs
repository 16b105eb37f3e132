//! How much one plot can compare. These limits also bound its memory.

use super::choice::{Choice, DEFAULT_CURVES};

/// Each run or group has a colour of its own.
pub(super) const MAX_RUNS: usize = 32;
const MAX_CURVES_IN_ALL: usize = MAX_RUNS * DEFAULT_CURVES;
pub(super) const MAX_SMOOTHED_ROWS: usize = 100_000;

/// Counts the runs and the curves of a plot.
#[derive(Default)]
pub(super) struct Room {
    runs: usize,
    curves: usize,
}

impl Room {
    /// Makes room for one more run, or says which limit that would pass.
    pub(super) fn take(&mut self, choice: &Choice) -> Result<(), String> {
        let most = if choice.were_named { usize::MAX } else { DEFAULT_CURVES };
        self.runs += 1;
        self.curves += choice.curves.len().min(most);
        if self.runs > MAX_RUNS {
            return Err(format!("a plot compares at most {MAX_RUNS} runs or groups"));
        }
        if self.curves > MAX_CURVES_IN_ALL {
            return Err(format!("a comparison has at most {MAX_CURVES_IN_ALL} curves"));
        }
        Ok(())
    }
}
