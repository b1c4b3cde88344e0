/* From UCX's packed tags to the events of a profile. */
#include "matchbench/ucx_tags.h"
#include "probe/ucx/profile.h"

/*
 * Only the low 24 bits of a tag reach UCX, and one tag of the neighbourhood collectives then reads
 * as -1. That would mean any tag, so it becomes this, which has the same 24 bits.
 */
enum { INSTEAD_OF_MINUS_ONE = -(1 << 24) - 1 };

static mb_envelope_t unpack(uint64_t packed, uint64_t mask) {
    mb_envelope_t envelope = {MB_MATCH_ANY, MB_MATCH_ANY};
    if (mask & MB_UCX_SOURCE_MASK) {
        envelope.source = mb_ucx_unpack_source(packed);
    }
    if (mask & MB_UCX_TAG_MASK) {
        int tag = mb_ucx_unpack_tag(packed);
        envelope.tag = tag == MB_MATCH_ANY ? INSTEAD_OF_MINUS_ONE : tag;
    }
    return envelope;
}

/* Keeps the run time of a program that is killed close to the truth. */
static void note_time_if_sampled(const mb_ucx_context_t *context, mb_queue_id_t queue) {
    if (mb_recorder_is_sample(&context->recorder, queue)) {
        mb_profile_note_time();
    }
}

void mb_ucx_profile_arrival(mb_ucx_context_t *context, uint32_t depth, uint64_t tag, bool hit) {
    mb_recorder_add_arrival(&context->recorder, depth, hit, unpack(tag, UINT64_MAX));
    note_time_if_sampled(context, MB_QUEUE_POSTED);
}

void mb_ucx_profile_receive(mb_ucx_context_t *context, uint32_t depth, uint64_t tag, uint64_t mask,
                            bool is_probe, bool hit, uint64_t found) {
    mb_event_t event = {MB_EVENT_RECEIVE, hit, unpack(tag, mask),
                        (uint32_t)mb_ucx_unpack_source(found)};
    context->receives_and_probes++;
    if (is_probe) {
        context->probe = event;
        context->probe_depth = depth;
    } else {
        mb_recorder_add_receive(&context->recorder, depth, event);
    }
    note_time_if_sampled(context, MB_QUEUE_UNEXPECTED);
}

/* Every probe is a poll in UCX. A matched one leaves a message that a card is still delivering. */
void mb_ucx_profile_probe(mb_ucx_context_t *context, bool is_matched, bool has_message) {
    bool has_left_message = context->probe.hit && !has_message;
    context->probe.kind = is_matched && !has_left_message ? MB_EVENT_MATCHED_POLL : MB_EVENT_POLL;
    mb_recorder_add_receive(&context->recorder, context->probe_depth, context->probe);
}

void mb_ucx_profile_withdraw(mb_ucx_context_t *context, uint64_t *number, bool is_cancelled) {
    /* A card can still match a receive that has been cancelled in software. */
    if (*number == 0) {
        return;
    }
    context->recorder.row->cancels += is_cancelled;
    mb_recorder_withdraw(&context->recorder,
                         (uint32_t)(context->receives_and_probes - *number + 1));
    *number = 0;
}
