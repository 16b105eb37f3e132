//! What can be relied on in the file system that holds a file.

use std::fs::File;

/// The magic numbers of ext4, XFS, Btrfs, ZFS, F2FS, bcachefs, tmpfs, ramfs and overlayfs.
const LOCAL: [u32; 9] = [
    0xef53,
    0x5846_5342,
    0x9123_683e,
    0x2fc1_2fc1,
    0xf2f5_2010,
    0xca45_1a4e,
    0x0102_1994,
    0x8584_58f6,
    0x794c_7630,
];
/// The magic numbers of FUSE, CIFS, SMB2, FAT and exFAT.
const RENUMBERING: [u32; 5] = [0x6573_5546, 0xff53_4d42, 0xfe53_4d42, 0x4d44, 0x2011_bab0];

/// Whether only this machine can remove a file, so that it stays readable while it is open or mapped.
/// The answer is false for a file system that is not known.
pub fn is_on_local_disk(file: &File) -> bool {
    magic_number(file).is_some_and(|number| LOCAL.contains(&number))
}

/// Whether a file may get another inode number whenever the kernel has forgotten it.
pub(crate) fn may_be_renumbered(file: &File) -> bool {
    magic_number(file).is_some_and(|number| RENUMBERING.contains(&number))
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "rustix would bypass the C library, which I/O middleware wraps")]
fn magic_number(file: &File) -> Option<u32> {
    use std::os::fd::AsRawFd;

    // SAFETY: `statfs` holds only integers, so zeros are valid.
    let mut found: libc::statfs = unsafe { std::mem::zeroed() };
    // SAFETY: the descriptor is open, and the pointer is to one `statfs`.
    let status = unsafe { libc::fstatfs(file.as_raw_fd(), &raw mut found) };
    (status == 0).then_some(found.f_type as u32)
}

#[cfg(not(target_os = "linux"))]
fn magic_number(_: &File) -> Option<u32> {
    None
}
