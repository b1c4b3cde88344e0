/* What the buffers hold before a trial, and what they must hold after it. */
#include <string.h>

#include "matchbench/payload.h"
#include "onesided/onesided.h"

typedef void (*writer_t)(void *buffer, size_t size, uint64_t key);

/* Puts carry the origin's data. Everything else starts from the target's. */
static uint64_t find_key(const mb_case_t *c, bool in_window, size_t slot) {
    const mb_onesided_t *onesided = c->state;
    size_t step = slot / onesided->work.messages;
    int owner = onesided->config->op == MB_OP_PUT
                    ? (in_window ? onesided->peers.origins[step] : c->rank)
                    : (in_window ? c->rank : onesided->peers.targets[step]);
    return mb_payload_key(c->round, owner, (int)slot);
}

static size_t count_slots(const mb_onesided_t *onesided, bool in_window) {
    int steps = in_window ? onesided->peers.origin_count : onesided->peers.target_count;
    return (size_t)steps * onesided->work.messages;
}

static char *find_message(const mb_onesided_t *onesided, bool in_window, size_t slot) {
    return (in_window ? onesided->image : onesided->window.local) + slot * onesided->work.size;
}

static void write_messages(const mb_case_t *c, bool in_window, writer_t write) {
    const mb_onesided_t *onesided = c->state;
    for (size_t slot = 0; slot < count_slots(onesided, in_window); slot++) {
        write(find_message(onesided, in_window, slot), onesided->work.size,
              find_key(c, in_window, slot));
    }
}

/* A byte that belongs to no share stays as it was, and so fails the check of whole messages. */
static void copy_image(mb_onesided_t *onesided, bool to_window) {
    mb_window_begin_local(&onesided->window);
    for (uint64_t thread = 0; thread < onesided->config->threads; thread++) {
        const mb_share_t *share = &onesided->workers[thread].share;
        char *memory = mb_window_find_memory(&onesided->window, (int)thread);
        for (size_t step = 0; step < (size_t)onesided->peers.origin_count; step++) {
            for (size_t message = 0; message < share->messages; message++) {
                char *piece = memory + mb_layout_locate(&share->remote, step, message);
                char *whole = onesided->image + mb_layout_locate(&share->local, step, message);
                memcpy(to_window ? piece : whole, to_window ? whole : piece, share->bytes);
            }
        }
    }
    mb_window_end_local(&onesided->window);
}

void mb_onesided_prepare(mb_case_t *c) {
    mb_onesided_t *onesided = c->state;
    bool puts = onesided->config->op == MB_OP_PUT;
    write_messages(c, false, puts ? mb_payload_fill : mb_payload_poison);
    write_messages(c, true, puts ? mb_payload_poison : mb_payload_fill);
    copy_image(onesided, true);
}

static void subtract_from_words(char *bytes, size_t size, uint64_t amount) {
    for (size_t at = 0; amount != 0 && at < size; at += sizeof amount) {
        uint64_t word;
        memcpy(&word, bytes + at, sizeof word);
        word -= amount;
        memcpy(bytes + at, &word, sizeof word);
    }
}

/* `additions` is how many of the atomics each word must show. */
static mb_status_t check_messages(mb_case_t *c, bool in_window, uint64_t additions) {
    const mb_onesided_t *onesided = c->state;
    const mb_work_t *work = &onesided->work;
    const int *peers = in_window ? onesided->peers.origins : onesided->peers.targets;
    for (size_t slot = 0; slot < count_slots(onesided, in_window); slot++) {
        char *message = find_message(onesided, in_window, slot);
        subtract_from_words(message, work->size, additions);
        size_t damage = mb_payload_find_damage(message, work->size, find_key(c, in_window, slot));
        if (damage < work->size) {
            return MB_FAIL(&c->error, MB_FAILED,
                           "rank %d %s wrong data from rank %d at byte %zu of message %zu", c->rank,
                           in_window ? "holds" : "fetched", peers[slot / work->messages], damage,
                           slot % work->messages);
        }
    }
    return MB_OK;
}

mb_status_t mb_onesided_verify(mb_case_t *c) {
    mb_onesided_t *onesided = c->state;
    int op = onesided->config->op;
    uint64_t additions = op >= MB_OP_ADD ? onesided->config->smb.iterations : 0;
    copy_image(onesided, false);
    MB_TRY(check_messages(c, true, additions));
    if (op == MB_OP_GET || op == MB_OP_FETCH_ADD) {
        return check_messages(c, false, op == MB_OP_GET ? 0 : additions - 1);
    }
    return MB_OK;
}
