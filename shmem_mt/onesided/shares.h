/* How one epoch's work is divided among threads. */
#ifndef MB_ONESIDED_SHARES_H
#define MB_ONESIDED_SHARES_H

#include <stdbool.h>
#include <stddef.h>

/* `messages` messages of `size` bytes for each of `steps` peers. */
typedef struct {
    size_t steps, messages, size;
    size_t unit;          /* bytes that must stay together */
    bool splits_messages; /* every thread takes a piece of each message, not some whole ones */
} mb_work_t;

/* Where a thread's first piece lies, and how far it is to that of the next message and peer. */
typedef struct {
    size_t start, message_stride, step_stride;
} mb_layout_t;

typedef struct {
    size_t messages; /* for each peer; 0 where the thread has nothing to do */
    size_t bytes;    /* of each */
    mb_layout_t local, remote;
} mb_share_t;

/* With `packed`, the remote memory holds this thread's pieces alone. */
mb_share_t mb_share_find(const mb_work_t *work, size_t thread, size_t threads, bool packed);

static inline size_t mb_layout_locate(const mb_layout_t *layout, size_t step, size_t message) {
    return layout->start + step * layout->step_stride + message * layout->message_stride;
}

#endif
