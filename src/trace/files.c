#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "trace/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

int mb_file_create(const char *folder, int rank, const char *suffix) {
    char host[HOST_NAME_MAX + 1] = "", path[PATH_MAX];
    gethostname(host, sizeof host - 1);
    int length = snprintf(path, sizeof path, "%s/rank-%d.%s.%d.%s", folder, rank, host,
                          (int)getpid(), suffix);
    return length < (int)sizeof path ? open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666) : -1;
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
