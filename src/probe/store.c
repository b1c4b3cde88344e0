#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "probe/store.h"

#include <execinfo.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "probe/callers.h"
#include "trace/copies.h"
#include "trace/files.h"

_Static_assert(sizeof(mb_profile_row_t) <= MB_PROFILE_BLOCK, "a row must fit its block");

static struct {
    pthread_mutex_t lock;
    int file;
    mb_profile_header_t *header;
    uint64_t started_ns;
    uint64_t call_stacks[MB_PROFILE_MAX_ROWS]; /* hashed */
    bool is_in_use[MB_PROFILE_MAX_ROWS];
} store = {.lock = PTHREAD_MUTEX_INITIALIZER};

static uint64_t read_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

bool mb_profile_open(const char *folder, const char *source, int rank, int ranks) {
    store.file = mb_file_create_mappable(folder, rank, "counts");
    mb_profile_header_t *header =
        store.file >= 0 && mb_file_reserve(store.file, 0, MB_PROFILE_BLOCK)
            ? mb_file_map(store.file, 0, (MB_PROFILE_MAX_ROWS + 1) * MB_PROFILE_BLOCK)
            : NULL;
    if (header == NULL) {
        return false;
    }
    *header = (mb_profile_header_t){
        .version = MB_PROFILE_VERSION, .rank = (uint64_t)rank, .ranks = (uint64_t)ranks};
    snprintf(header->source, sizeof header->source, "%s", source);
    gethostname(header->host, sizeof header->host - 1);
    memcpy(header->magic, MB_PROFILE_MAGIC, sizeof header->magic);
    store.header = header;
    store.started_ns = read_ns();
    return true;
}

void mb_profile_note_time(void) {
    if (store.header != NULL && !store.header->has_finished) {
        __atomic_store_n(&store.header->elapsed_ns, read_ns() - store.started_ns, __ATOMIC_RELAXED);
    }
}

void mb_profile_finish(void) {
    mb_profile_note_time();
    if (store.header != NULL) {
        store.header->has_finished = true;
    }
    mb_copies_update(); /* the program may end without its destructors */
}

void mb_profile_resume(void) {
    store.header->has_finished = false;
}

static mb_profile_row_t *find_row(uint64_t number) {
    return (void *)((char *)store.header + (number + 1) * MB_PROFILE_BLOCK);
}

uint32_t mb_profile_number_row(const mb_profile_row_t *row) {
    return (uint32_t)(((const char *)row - (const char *)store.header) / MB_PROFILE_BLOCK - 1);
}

/* The program's own call that led here, as addr2line takes it. */
static void name_origin(mb_profile_row_t *row, void *const *frames, int count) {
    for (int i = 0; i < count; i++) {
        mb_caller_t caller;
        if (mb_find_caller(frames[i], &caller)) {
            snprintf(row->origin, sizeof row->origin, "%.60s+%#zx%s%.60s", basename(caller.file),
                     caller.offset, caller.function[0] == '\0' ? "" : " in ", caller.function);
            return;
        }
    }
}

mb_profile_row_t *mb_profile_claim_row(uint64_t id, uint64_t size) {
    if (store.header == NULL) {
        return NULL;
    }
    void *frames[MB_MOST_FRAMES];
    int frame_count = backtrace(frames, MB_MOST_FRAMES);
    uint64_t call_stack = size, number = 0;
    for (int i = 0; i < frame_count; i++) {
        call_stack = (call_stack ^ (uintptr_t)frames[i]) * 0x100000001b3U;
    }
    pthread_mutex_lock(&store.lock);
    while (number < store.header->rows &&
           (store.is_in_use[number] || store.call_stacks[number] != call_stack)) {
        number++;
    }
    if (number == store.header->rows && number < MB_PROFILE_MAX_ROWS &&
        mb_file_reserve(store.file, (number + 1) * MB_PROFILE_BLOCK, MB_PROFILE_BLOCK)) {
        *find_row(number) = (mb_profile_row_t){.id = id, .size = size};
        name_origin(find_row(number), frames, frame_count);
        store.call_stacks[number] = call_stack;
        store.header->rows++;
    }
    mb_profile_row_t *row = number < store.header->rows ? find_row(number) : NULL;
    if (row == NULL) {
        store.header->communicators_left_out++;
    } else {
        store.is_in_use[number] = true;
        row->communicators++;
        memset(row->lengths, 0, sizeof row->lengths);
    }
    pthread_mutex_unlock(&store.lock);
    return row;
}

void mb_profile_release_row(mb_profile_row_t *row) {
    pthread_mutex_lock(&store.lock);
    store.is_in_use[mb_profile_number_row(row)] = false;
    pthread_mutex_unlock(&store.lock);
}
