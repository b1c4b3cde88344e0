#include "probe/pmpi/marks.h"

#include <stdlib.h>
#include <string.h>

#include "probe/clock.h"
#include "probe/pmpi/spin_lock.h"
#include "trace/files.h"

enum { ROOM_OF_THE_FIRST = 2048, ROOM_OF_THE_OTHERS = 512, MOST_BYTES = 64 << 20 };
static const double FIRST_SPACING = 1.0 / 1024, LAST_SPACING = 1e6;

static struct {
    mb_spin_lock_t lock;
    int file;
    mb_marks_header_t *header;
    _Atomic uint32_t curves;
} store;

void mb_marks_open(const char *folder, int rank) {
    store.file = mb_file_create_mappable(folder, rank, "marks");
    if (store.file >= 0 && mb_file_reserve(store.file, 0, sizeof *store.header)) {
        store.header = mb_file_map(store.file, 0, MOST_BYTES);
    }
    if (store.header != NULL) {
        store.header->version = MB_MARKS_VERSION;
        memcpy(store.header->magic, MB_MARKS_MAGIC, sizeof store.header->magic);
    }
}

static void take_room(mb_marks_t *marks) {
    mb_spin_lock(&store.lock);
    size_t room = store.header->marks == 0 ? ROOM_OF_THE_FIRST : ROOM_OF_THE_OTHERS;
    size_t offset = sizeof *store.header + store.header->marks * sizeof(mb_mark_t);
    size_t bytes = room * sizeof(mb_mark_t);
    if (offset + bytes <= MOST_BYTES && mb_file_reserve(store.file, offset, bytes)) {
        marks->all = (void *)((char *)store.header + offset);
        marks->room = room;
        store.header->marks += room;
    } else {
        store.header->threads_left_out++;
    }
    mb_spin_unlock(&store.lock);
}

static uint64_t find_next_mark(uint64_t count, double spacing) {
    return count + 1 + (uint64_t)((double)count * spacing);
}

/* Keeps those that the new spacing would have made. A kill meanwhile leaves some of them twice. */
static void thin(mb_marks_t *marks) {
    uint64_t *next_marks = calloc((size_t)store.curves + 1, sizeof *next_marks);
    if (next_marks == NULL) {
        return;
    }
    size_t kept = 0;
    for (size_t i = 0; i < marks->used; i++) {
        mb_mark_t mark = marks->all[i];
        if (mark.count >= next_marks[mark.curve]) {
            next_marks[mark.curve] = find_next_mark(mark.count, marks->spacing);
            marks->all[kept++] = mark;
        }
    }
    memset(marks->all + kept, 0, (marks->used - kept) * sizeof *marks->all);
    marks->used = kept;
    free(next_marks);
}

mb_mark_t *mb_marks_add(mb_marks_t *marks, mb_curve_t *curve, uint32_t site) {
    uint64_t now = mb_clock_read_monotonic();
    if (marks->spacing == 0 && store.header != NULL) {
        marks->spacing = FIRST_SPACING;
        take_room(marks);
    }
    while (marks->used == marks->room && marks->room > 0 && marks->spacing < LAST_SPACING) {
        marks->spacing *= 2;
        thin(marks);
    }
    if (marks->used == marks->room) {
        curve->next_mark = UINT64_MAX;
        return NULL;
    }
    curve->number = curve->number == 0 ? ++store.curves : curve->number;
    curve->next_mark = find_next_mark(curve->count, marks->spacing);
    mb_mark_t *mark = &marks->all[marks->used++];
    *mark = (mb_mark_t){now, curve->count, .curve = (uint32_t)curve->number, .site = site};
    return mark;
}
