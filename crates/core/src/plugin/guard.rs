use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, set_hook, take_hook};
use std::sync::Once;

use crate::{Error, Result};

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Runs another crate's parser, and turns the panic that a damaged file may cause in it into an error.
///
/// The process's panic hook still sees the panic, unless the application has called
/// [`silence_caught_panics`].
///
/// # Errors
///
/// The error of `work`, or [`InvalidData`](crate::ErrorKind::InvalidData) if it panics.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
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

/// Wraps the process's panic hook, so that it does not see the panics that become errors.
///
/// A damaged file can make another crate's decoder panic. Sourcebook catches that and returns an error,
/// but Rust calls the panic hook first, which prints a message. Sourcebook leaves the hook alone unless
/// you call this. Call it after you have set any hook of your own, which still gets every other panic.
/// Later calls do nothing.
pub fn silence_caught_panics() {
    static WRAP_HOOK: Once = Once::new();
    WRAP_HOOK.call_once(|| {
        let previous = take_hook();
        set_hook(Box::new(move |panic| {
            if !IS_GUARDED.get() || cfg!(panic = "abort") {
                previous(panic);
            }
        }));
    });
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
