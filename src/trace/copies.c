#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "trace/copies.h"

#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { MOST_FILES = 8, BLOCK_BYTES = 64 << 10, FIRST_PAUSE_MS = 125, USUAL_PAUSE_MS = 2000 };
enum { PAUSE_FACTOR = 50 }; /* a pause is at least so many times as long as the copying before it */

typedef struct {
    int original, copy;
    uint64_t *sums; /* of each block, as it was last copied */
    size_t blocks;
} pair_t;

typedef struct {
    uint64_t words[BLOCK_BYTES / sizeof(uint64_t)];
    ssize_t size;
} block_t;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t ending;
    pthread_t thread;
    pid_t owner; /* a child of fork has the files, and not the thread */
    bool is_ending;
    pair_t pairs[MOST_FILES];
    size_t count;
    block_t header, block;
} copies = {.lock = PTHREAD_MUTEX_INITIALIZER, .ending = PTHREAD_COND_INITIALIZER};

static void read_block(const pair_t *pair, size_t number, block_t *block) {
    memset(block->words, 0, sizeof block->words);
    block->size = pread(pair->original, block->words, BLOCK_BYTES, (off_t)(number * BLOCK_BYTES));
}

static bool write_if_changed(pair_t *pair, size_t number, const block_t *block) {
    if (block->size <= 0) {
        return false;
    }
    uint64_t sum = (uint64_t)block->size;
    for (size_t i = 0; i < sizeof block->words / sizeof *block->words; i++) {
        sum = (sum ^ block->words[i]) * 0x9e3779b97f4a7c15U;
        sum ^= sum >> 32;
    }
    if (sum != pair->sums[number] && pwrite(pair->copy, block->words, (size_t)block->size,
                                            (off_t)(number * BLOCK_BYTES)) != block->size) {
        return false;
    }
    pair->sums[number] = sum;
    return true;
}

static bool count_blocks(pair_t *pair) {
    struct stat status;
    if (fstat(pair->original, &status) != 0 || status.st_size == 0) {
        return false;
    }
    size_t blocks = ((size_t)status.st_size + BLOCK_BYTES - 1) / BLOCK_BYTES;
    if (blocks > pair->blocks) {
        uint64_t *sums = realloc(pair->sums, blocks * sizeof *sums);
        if (sums == NULL) {
            return false;
        }
        memset(sums + pair->blocks, 0, (blocks - pair->blocks) * sizeof *sums);
        pair->sums = sums;
        pair->blocks = blocks;
    }
    return true;
}

/* The header is read first and written last, so it never counts records that the copy lacks. */
static void update(pair_t *pair) {
    read_block(pair, 0, &copies.header);
    bool is_whole = count_blocks(pair);
    for (size_t number = 1; is_whole && number < pair->blocks; number++) {
        read_block(pair, number, &copies.block);
        is_whole = write_if_changed(pair, number, &copies.block);
    }
    if (is_whole) {
        write_if_changed(pair, 0, &copies.header);
    }
}

static void update_all(void) {
    for (size_t i = 0; i < copies.count; i++) {
        update(&copies.pairs[i]);
    }
}

static int64_t read_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void *keep_copying(void *unused) {
    int64_t pause = FIRST_PAUSE_MS, next = read_ms() + pause;
    pthread_mutex_lock(&copies.lock);
    while (!copies.is_ending) {
        struct timespec until = {next / 1000, next % 1000 * 1000000};
        pthread_cond_timedwait(&copies.ending, &copies.lock, &until);
        int64_t began = read_ms();
        update_all();
        int64_t least = PAUSE_FACTOR * (read_ms() - began);
        pause = pause < USUAL_PAUSE_MS ? 2 * pause : pause;
        next = read_ms() + (pause > least ? pause : least);
    }
    pthread_mutex_unlock(&copies.lock);
    return unused;
}

/* With all signals blocked, so that it takes none of the program's. */
static bool start_thread(void) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    if (pthread_create(&copies.thread, NULL, keep_copying, NULL) == 0) {
        copies.owner = getpid();
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return copies.owner != 0;
}

bool mb_copies_add(int original, int copy) {
    pthread_mutex_lock(&copies.lock);
    bool is_added = copies.count < MOST_FILES && (copies.owner != 0 || start_thread());
    if (is_added) {
        copies.pairs[copies.count++] = (pair_t){.original = original, .copy = copy};
    }
    pthread_mutex_unlock(&copies.lock);
    return is_added;
}

void mb_copies_update(void) {
    if (copies.owner == getpid()) {
        pthread_mutex_lock(&copies.lock);
        update_all();
        pthread_mutex_unlock(&copies.lock);
    }
}

/* After the other destructors, which still write. A probe's library is unloaded next. */
__attribute__((destructor(101))) static void finish(void) {
    if (copies.owner == getpid()) {
        pthread_mutex_lock(&copies.lock);
        copies.is_ending = true;
        update_all();
        pthread_cond_signal(&copies.ending);
        pthread_mutex_unlock(&copies.lock);
        pthread_join(copies.thread, NULL);
    }
}
