#include "probe/pmpi/times.h"

#include <string.h>

#include "probe/pmpi/spin_lock.h"
#include "trace/files.h"

enum { MOST_BYTES = 256 << 20, RESERVING_STEP = 16 * MB_TIMES_CHUNK };

static const size_t record_sizes[MB_RECORD_KINDS] = {
    [MB_RECORD_THREAD] = sizeof(mb_thread_record_t),
    [MB_RECORD_SITE] = sizeof(mb_site_record_t),
    [MB_RECORD_SAMPLE] = sizeof(mb_sample_record_t),
    [MB_RECORD_USE] = sizeof(mb_use_record_t),
    [MB_RECORD_TRAFFIC] = sizeof(mb_traffic_record_t),
    [MB_RECORD_PATH] = sizeof(mb_path_record_t),
    [MB_RECORD_REQUEST] = sizeof(mb_request_record_t),
    [MB_RECORD_GROUP] = sizeof(mb_group_record_t),
    [MB_RECORD_CARD] = sizeof(mb_card_record_t),
};

static struct {
    mb_spin_lock_t lock;
    int file;
    mb_times_header_t *header;
    size_t reserved_bytes;
    uint64_t unread_records[MB_RECORD_KINDS][MB_TIMES_CHUNK / sizeof(uint64_t)];
} times;

static bool reserve_more(void) {
    bool has_room = times.reserved_bytes < MOST_BYTES &&
                    mb_file_reserve(times.file, times.reserved_bytes, RESERVING_STEP);
    times.reserved_bytes += has_room ? RESERVING_STEP : 0;
    return has_room;
}

mb_times_header_t *mb_times_open(const char *folder, int rank) {
    times.file = mb_file_create_mappable(folder, rank, "times");
    if (times.file >= 0 && reserve_more()) {
        times.header = mb_file_map(times.file, 0, MOST_BYTES);
    }
    if (times.header != NULL) {
        times.header->version = MB_TIMES_VERSION;
        memcpy(times.header->magic, MB_TIMES_MAGIC, sizeof times.header->magic);
    }
    return times.header;
}

/* Under the lock. After one failure it does not ask the disk again. */
static mb_chunk_t *take_chunk(mb_record_kind_t kind) {
    size_t offset = (times.header->chunks + 1) * MB_TIMES_CHUNK;
    if (offset == times.reserved_bytes && (times.header->lost_records > 0 || !reserve_more())) {
        times.header->lost_records++;
        return NULL;
    }
    mb_chunk_t *chunk = (void *)((char *)times.header + offset);
    chunk->kind = kind;
    times.header->chunks++;
    return chunk;
}

static void *add(mb_times_writer_t *writer, mb_record_kind_t kind, bool can_wait) {
    mb_chunk_t *chunk = writer->chunks[kind];
    size_t size = record_sizes[kind];
    if (chunk == NULL || sizeof *chunk + (chunk->count + 1) * size > MB_TIMES_CHUNK) {
        if (can_wait) {
            mb_spin_lock(&times.lock);
        } else if (!mb_spin_try_to_lock(&times.lock)) {
            return NULL;
        }
        chunk = writer->chunks[kind] = take_chunk(kind);
        mb_spin_unlock(&times.lock);
    }
    return chunk == NULL ? (void *)times.unread_records[kind]
                         : (char *)(chunk + 1) + chunk->count++ * size;
}

void *mb_times_add(mb_times_writer_t *writer, mb_record_kind_t kind) {
    return add(writer, kind, true);
}

void *mb_times_try_to_add(mb_times_writer_t *writer, mb_record_kind_t kind) {
    return add(writer, kind, false);
}

static bool add_path(mb_times_writer_t *writer, uint64_t file, const char *path, bool can_wait) {
    mb_path_record_t *piece;
    for (size_t at = 0; at < strlen(path); at += sizeof piece->text) {
        piece = add(writer, MB_RECORD_PATH, can_wait);
        if (piece == NULL) {
            return false;
        }
        *piece = (mb_path_record_t){file, at};
        memcpy(piece->text, path + at, strnlen(path + at, sizeof piece->text));
    }
    return true;
}

void mb_times_add_path(mb_times_writer_t *writer, uint64_t file, const char *path) {
    add_path(writer, file, path, true);
}

void mb_times_name_library(mb_times_writer_t *writer, mb_library_t *library, bool can_wait) {
    if (!library->is_named && add_path(writer, library->build, library->path, can_wait)) {
        library->is_named = true;
    }
}
