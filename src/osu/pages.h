/* OSU starts every buffer on a page of its own, and a copy's speed depends on that. */
#ifndef MB_OSU_PAGES_H
#define MB_OSU_PAGES_H

#include <stdlib.h>

static inline void *mb_osu_allocate_pages(size_t bytes) {
    const size_t page = 4096;
    return aligned_alloc(page, bytes == 0 ? page : (bytes + page - 1) / page * page);
}

#endif
