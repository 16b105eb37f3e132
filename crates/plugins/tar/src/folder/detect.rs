//! Recognises a folder of images from a few of its names.

use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;

use sourcebook_core::plugin::storage::{Kind, Location, Storage};

use super::listing::{is_hidden_folder, is_image};

const MAX_FOLDERS: usize = 32;
/// This many names of a folder are looked at, and this many files decide.
const ENOUGH_NAMES: usize = 256;

/// Whether at least a third of the first files below a folder are images. That leaves room for a file of
/// annotations or two beside each, and passes over a folder of other data that holds a few figures.
pub(super) fn holds_images(storage: &Storage, top: &Location) -> bool {
    let mut images = 0;
    let mut files = 0;
    let mut pending = vec![top.clone()];
    for _ in 0..MAX_FOLDERS {
        let Some(folder) = pending.pop().filter(|_| files < ENOUGH_NAMES) else { break };
        let mut names = 0;
        // A folder that cannot be listed is reported when the source is opened.
        let _ = storage.list_names(&folder, &mut |child| {
            let name = child.name.as_bytes();
            match child.kind {
                _ if is_hidden_folder(name) => return ControlFlow::Continue(()),
                Kind::Folder => pending.push(folder.child(child.name)),
                _ => {
                    files += 1;
                    images += usize::from(is_image(name));
                }
            }
            names += 1;
            if names < ENOUGH_NAMES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
    }
    images > 0 && 3 * images >= files
}
