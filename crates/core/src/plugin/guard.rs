use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, set_hook, take_hook};
use std::sync::Once;

use crate::{Error, Result};

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Runs another crate's parser, and turns the panic that a damaged file may cause in it into an error.
///
/// The first call wraps the process's panic hook, so that it keeps quiet about these panics alone.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    // The hook would print a backtrace. Every other panic still reaches the program's own.
    static QUIETEN: Once = Once::new();
    QUIETEN.call_once(|| {
        let previous = take_hook();
        set_hook(Box::new(move |panic| {
            if !IS_GUARDED.get() || cfg!(panic = "abort") {
                previous(panic);
            }
        }));
    });
    let was_guarded = IS_GUARDED.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(work));
    IS_GUARDED.set(was_guarded);
    outcome.unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let cause =
            text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("it cannot be decoded");
        Err(Error::invalid_data(format!("the file is damaged: {cause}")))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error_with_its_message() {
        let error = guarded::<()>(|| panic!("no dictionary")).unwrap_err();
        assert_eq!(error.to_string(), "the file is damaged: no dictionary");
    }
}
