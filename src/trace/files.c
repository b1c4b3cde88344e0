#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "trace/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "trace/copies.h"

int mb_file_create(const char *folder, int rank, const char *suffix) {
    char host[HOST_NAME_MAX + 1] = "", path[PATH_MAX];
    gethostname(host, sizeof host - 1);
    int length = snprintf(path, sizeof path, "%s/rank-%d.%s.%d.%s", folder, rank, host,
                          (int)getpid(), suffix);
    return length < (int)sizeof path ? open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666) : -1;
}

static bool can_map(int file) {
    void *memory = file < 0 ? NULL : mb_file_map(file, 0, 1);
    return memory != NULL && munmap(memory, 1) == 0;
}

/* It has no name, so even a kill leaves nothing behind. */
static int create_on_this_host(void) {
    const char *const folders[] = {getenv("TMPDIR"), "/tmp", "/dev/shm"};
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        int file = folders[i] == NULL ? -1 : open(folders[i], O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
        if (can_map(file)) {
            return file;
        }
        if (file >= 0) {
            close(file);
        }
    }
    return -1;
}

int mb_file_create_mappable(const char *folder, int rank, const char *suffix) {
    int file = mb_file_create(folder, rank, suffix);
    if (file < 0 || can_map(file)) {
        return file;
    }
    int note = rank == 0 ? mb_file_create(folder, rank, "copied") : -1;
    if (note >= 0) {
        close(note);
    }
    int local = create_on_this_host();
    return local >= 0 && mb_copies_add(local, file) ? local : -1;
}

bool mb_file_reserve(int file, uint64_t offset, size_t size) {
    struct rlimit limit; /* passing it would raise SIGXFSZ */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + size > limit.rlim_cur) {
        return false;
    }
    int code;
    do {
        code = posix_fallocate(file, (off_t)offset, (off_t)size);
    } while (code == EINTR);
    return code == 0;
}

void *mb_file_map(int file, uint64_t offset, size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, (off_t)offset);
    return memory == MAP_FAILED ? NULL : memory;
}
