/* Preloaded into a writer: records each write to $JOURNAL, and can make one fail as on a full disk. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* How many writes succeed before the rest fail. Negative for all. */
long writes_left = -1;

/* A record is a kind, an offset and a length, followed by that many bytes. */
void record(int64_t kind, int64_t offset, const void *bytes, size_t len) {
    static int journal = -1;
    if (journal < 0) journal = open(getenv("JOURNAL"), O_WRONLY | O_CREAT | O_APPEND, 0666);
    int64_t head[] = {kind, offset, (int64_t)len};
    struct iovec parts[] = {{head, sizeof head}, {(void *)bytes, len}};
    if (writev(journal, parts, 2) < 0) abort();
}

static int is_full(void) {
    if (writes_left > 0) writes_left--;
    else if (writes_left == 0) return errno = ENOSPC;
    return 0;
}

ssize_t pwrite64(int file, const void *bytes, size_t len, off64_t offset) {
    if (is_full()) return -1;
    record('W', offset, bytes, len);
    return syscall(SYS_pwrite64, file, bytes, len, offset);
}

int ftruncate64(int file, off64_t size) {
    if (is_full()) return -1;
    record('T', size, "", 0);
    return syscall(SYS_ftruncate, file, size);
}

int fdatasync(int file) {
    record('S', 0, "", 0);
    return syscall(SYS_fdatasync, file);
}
