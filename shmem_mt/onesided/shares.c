#include "onesided/shares.h"

mb_share_t mb_share_find(const mb_work_t *work, size_t thread, size_t threads, bool packed) {
    size_t whole = work->splits_messages ? work->size / work->unit : work->messages;
    size_t extra = whole % threads;
    size_t first = thread * (whole / threads) + (thread < extra ? thread : extra);
    size_t count = whole / threads + (thread < extra);

    mb_share_t share = {
        .messages = count,
        .bytes = work->size,
        .local = {first * work->size, work->size, work->messages * work->size},
    };
    if (work->splits_messages) {
        share.messages = count > 0 ? work->messages : 0;
        share.bytes = count * work->unit;
        share.local.start = first * work->unit;
    }
    share.remote =
        packed ? (mb_layout_t){0, share.bytes, share.messages * share.bytes} : share.local;
    return share;
}
