/* Preloaded into a process: makes locks behave as on the shared file system that $FILE_SYSTEM names. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's ENOTSUPP, which Cray's DVS lets out. */
#define DVS_ERROR 524

static int is(const char *name) { return strcmp(getenv("FILE_SYSTEM"), name) == 0; }

static int fail(int error) {
    errno = error;
    return -1;
}

/* The error of every kind of lock, or 0 if there are byte-range locks. */
static int no_locks(void) { return is("lustre") ? ENOSYS : is("nfs without lockd") ? ENOLCK : 0; }

int flock(int file, int operation) {
    if (no_locks()) return fail(no_locks());
    if (is("dvs")) return fail(DVS_ERROR);
    /* NFS locks all bytes, on behalf of the same opening of the file. */
    struct flock all = {.l_type = operation & LOCK_UN ? F_UNLCK : operation & LOCK_EX ? F_WRLCK : F_RDLCK};
    return syscall(SYS_fcntl, file, operation & LOCK_NB ? F_OFD_SETLK : F_OFD_SETLKW, &all);
}

int fcntl(int file, int command, ...) {
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    switch (command) {
    case F_SETLEASE:
        return fail(EINVAL);
    case F_GETLK: case F_SETLK: case F_SETLKW: case F_OFD_GETLK: case F_OFD_SETLK: case F_OFD_SETLKW:
        if (no_locks()) return fail(no_locks());
    }
    return syscall(SYS_fcntl, file, command, argument);
}

int fcntl64(int file, int command, ...) __attribute__((alias("fcntl")));
