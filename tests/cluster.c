/* Preloaded into a process: makes the file system behave like a cluster's, as variables say. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

/* With $FLOCK_ERRNO, every lock fails with that number. With 0, every lock is granted, as when
   each machine has its own. With $FLOCK_LOCKS_BYTES, it is a lock on all bytes, as on NFS. */
int flock(int file, int operation) {
    const char *number = getenv("FLOCK_ERRNO");
    if (number) return (errno = atoi(number)) ? -1 : 0;
    if (!getenv("FLOCK_LOCKS_BYTES")) return syscall(SYS_flock, file, operation);
    struct flock all = {.l_type = operation & LOCK_UN ? F_UNLCK : operation & LOCK_EX ? F_WRLCK : F_RDLCK};
    return syscall(SYS_fcntl, file, operation & LOCK_NB ? F_OFD_SETLK : F_OFD_SETLKW, &all);
}

/* With $BYTE_LOCK_ERRNO, byte-range locks fail with that number. With $LEASE_ERRNO, leases do. */
int fcntl(int file, int command, ...) {
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    const char *number = NULL;
    switch (command) {
    case F_SETLEASE:
        number = getenv("LEASE_ERRNO");
        break;
    case F_GETLK: case F_SETLK: case F_SETLKW: case F_OFD_GETLK: case F_OFD_SETLK: case F_OFD_SETLKW:
        number = getenv("BYTE_LOCK_ERRNO");
    }
    if (!number) return syscall(SYS_fcntl, file, command, argument);
    errno = atoi(number);
    return -1;
}

int fcntl64(int file, int command, ...) __attribute__((alias("fcntl")));

/* $FILE_SYSTEM is the magic number of every file system. */
int fstatfs(int file, struct statfs *found) {
    int status = syscall(SYS_fstatfs, file, found);
    if (getenv("FILE_SYSTEM")) found->f_type = strtol(getenv("FILE_SYSTEM"), NULL, 0);
    return status;
}

/* With $RENUMBER, a file has another inode number each time that it is looked at. */
int statx(int folder, const char *path, int flags, unsigned mask, struct statx *found) {
    static _Atomic int calls;
    int status = syscall(SYS_statx, folder, path, flags, mask, found);
    if (status == 0 && getenv("RENUMBER")) found->stx_ino += ++calls;
    return status;
}

/* With $ON_TAPE, a read that may not block is refused. With $STALE, another machine has removed
   every file. */
ssize_t pread64(int file, void *bytes, size_t len, off64_t offset) {
    int is_refused = getenv("ON_TAPE") && (syscall(SYS_fcntl, file, F_GETFL) & O_NONBLOCK);
    if (is_refused || getenv("STALE")) {
        errno = is_refused ? EAGAIN : ESTALE;
        return -1;
    }
    return syscall(SYS_pread64, file, bytes, len, offset);
}

/* The kernel's files are looked for under $KERNEL_FILES. */
int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    char moved[PATH_MAX];
    if (getenv("KERNEL_FILES") && (!strncmp(path, "/proc/", 6) || !strncmp(path, "/sys/", 5))) {
        snprintf(moved, sizeof moved, "%s%s", getenv("KERNEL_FILES"), path);
        path = moved;
    }
    return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}
