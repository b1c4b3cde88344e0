/* What a profile records of each search. All of this runs under the matching lock. */
#include "probe/ob1/internal.h"

/* A sample that took longer was interrupted, and must not stand for its neighbours. */
enum { MOST_NS = 1000, MOST_NS_FOR_EACH_ITEM = 100 };

/* A short untimed search with no trace is the usual case, and needs no saved registers. */
#define RARE static __attribute__((noinline))
#define USUAL static inline __attribute__((always_inline))

static mb_queue_id_t queue_of(mb_outcome_t outcome) {
    return outcome <= MB_POSTED_MISS ? MB_QUEUE_POSTED : MB_QUEUE_UNEXPECTED;
}

static void add_sample(mb_ob1_profile_t *profile, mb_ob1_search_t search, mb_outcome_t outcome) {
    uint64_t time_ns = mb_clock_ns_since(search.started);
    uint64_t most_ns = MOST_NS + (uint64_t)search.depth * MOST_NS_FOR_EACH_ITEM;
    time_ns = time_ns > mb_ob1_clock_floor_ns ? time_ns - mb_ob1_clock_floor_ns : 0;
    time_ns = time_ns < most_ns ? time_ns : most_ns;
    bool was_by_chance = profile->winning_below[queue_of(outcome)] == MB_USUAL_ODDS;
    profile->row->searches[outcome].time_ns +=
        was_by_chance ? time_ns * MB_SAMPLING_PERIOD : time_ns;
}

USUAL bool is_usual(const mb_ob1_probe_t *probe, mb_ob1_search_t search) {
    return search.started == 0 && search.depth < MB_VERY_DEEP && probe->level == MB_LEVEL_PROFILED;
}

RARE void finish_unusual_search(mb_ob1_probe_t *probe, mb_ob1_search_t search,
                                mb_outcome_t outcome) {
    mb_ob1_profile_t *profile = &probe->profile;
    if (mb_ob1_profile_is_sample(profile, queue_of(outcome))) {
        add_sample(profile, search, outcome);
    }
    if (probe->level != MB_LEVEL_PROFILED) {
        mb_ob1_count_search(probe, search, outcome);
    }
    profile->winning_below[queue_of(outcome)] =
        search.depth >= MB_VERY_DEEP ? UINT32_MAX : MB_USUAL_ODDS;
    if (search.started != 0) {
        mb_profile_note_time();
    }
}

USUAL void add_depth(mb_profile_searches_t *searches, uint32_t depth) {
    if (depth == 0) {
        searches->depths.bins[0]++;
        return;
    }
    searches->items += depth;
    if (depth > searches->max_depth) {
        searches->max_depth = depth;
    }
    mb_histogram_add(&searches->depths, depth);
}

USUAL uint64_t count_bytes(const mca_pml_ob1_hdr_t *header, const mca_btl_base_segment_t *segments,
                           size_t segment_count) {
    if (header->hdr_common.hdr_type != MCA_PML_OB1_HDR_TYPE_MATCH) {
        return header->hdr_rndv.hdr_msg_length;
    }
    uint64_t bytes = segments[0].seg_len - OMPI_PML_OB1_MATCH_HDR_LEN;
    for (size_t i = 1; i < segment_count && i < MCA_BTL_DES_MAX_SEGMENTS; i++) {
        bytes += segments[i].seg_len;
    }
    return bytes;
}

static void trace_message(mb_stream_t *stream, mb_event_kind_t kind, bool hit,
                          const mca_pml_ob1_match_hdr_t *header) {
    mb_stream_add(stream, (mb_event_t){kind, hit, {header->hdr_src, header->hdr_tag}, 0});
}

void mb_ob1_profile_arrival(mb_ob1_probe_t *probe, mb_ob1_search_t search, const void *header,
                            const void *segments, size_t segment_count,
                            const mca_pml_ob1_recv_request_t *match) {
    mb_profile_row_t *row = probe->profile.row;
    if (!is_usual(probe, search)) {
        finish_unusual_search(probe, search, match != NULL ? MB_POSTED_HIT : MB_POSTED_MISS);
    }
    if (match != NULL) {
        add_depth(&row->searches[MB_POSTED_HIT], search.depth);
        row->lengths[MB_QUEUE_POSTED]--;
    } else {
        add_depth(&row->searches[MB_POSTED_MISS], search.depth);
        mb_profile_lengthen(row, MB_QUEUE_UNEXPECTED);
    }
    /* A message that completes a blocking probe searches again, and is counted then. */
    if (match == NULL || match->req_recv.req_base.req_type != MCA_PML_REQUEST_PROBE) {
        mb_profile_add_message(row, count_bytes(header, segments, segment_count));
    }
    if (probe->profile.stream != NULL) {
        trace_message(probe->profile.stream, MB_EVENT_ARRIVAL, match != NULL, header);
    }
}

void mb_ob1_profile_early_arrival(mb_ob1_probe_t *probe, const mca_pml_ob1_recv_frag_t *frag) {
    mb_profile_row_t *row = probe->profile.row;
    if (row != NULL) {
        mb_profile_lengthen(row, MB_QUEUE_UNEXPECTED);
        mb_profile_add_message(row, count_bytes(&frag->hdr, frag->segments, frag->num_segments));
    }
    if (probe->profile.stream != NULL) {
        trace_message(probe->profile.stream, MB_EVENT_EARLY_ARRIVAL, false, &frag->hdr.hdr_match);
    }
}

USUAL void add_receive(mb_ob1_profile_t *profile, uint32_t depth, mb_event_kind_t kind,
                       mb_envelope_t wanted, const mca_pml_ob1_recv_frag_t *match) {
    mb_profile_row_t *row = profile->row;
    if (match != NULL) {
        add_depth(&row->searches[MB_UNEXPECTED_HIT], depth);
        row->lengths[MB_QUEUE_UNEXPECTED] -=
            kind == MB_EVENT_RECEIVE || kind == MB_EVENT_MATCHED_POLL;
    } else {
        add_depth(&row->searches[MB_UNEXPECTED_MISS], depth);
        if (kind <= MB_EVENT_PROBE) {
            mb_profile_lengthen(row, MB_QUEUE_POSTED);
        }
    }
    /* Other negative tags are the library's own. */
    if (wanted.tag >= MB_MATCH_ANY) {
        ++*(kind == MB_EVENT_RECEIVE ? &row->receives : &row->probes);
        if ((wanted.source | wanted.tag) < 0) {
            row->any_source += wanted.source == MB_MATCH_ANY;
            row->any_tag += wanted.tag == MB_MATCH_ANY;
        }
    }
    if (profile->stream != NULL) {
        uint32_t source = match != NULL ? (uint32_t)match->hdr.hdr_match.hdr_src : 0;
        mb_stream_add(profile->stream, (mb_event_t){kind, match != NULL, wanted, source});
    }
}

RARE void add_unusual_receive(mb_ob1_probe_t *probe, mb_ob1_search_t search,
                              const mca_pml_base_request_t *request,
                              const mca_pml_ob1_recv_frag_t *match) {
    if (!is_usual(probe, search)) {
        finish_unusual_search(probe, search,
                              match != NULL ? MB_UNEXPECTED_HIT : MB_UNEXPECTED_MISS);
    }
    mb_event_kind_t kind = request->req_type == MCA_PML_REQUEST_PROBE     ? MB_EVENT_PROBE
                           : request->req_type == MCA_PML_REQUEST_IPROBE  ? MB_EVENT_POLL
                           : request->req_type == MCA_PML_REQUEST_IMPROBE ? MB_EVENT_MATCHED_POLL
                                                                          : MB_EVENT_RECEIVE;
    add_receive(&probe->profile, search.depth, kind,
                (mb_envelope_t){request->req_peer, request->req_tag}, match);
}

void mb_ob1_profile_receive(mb_ob1_probe_t *probe, mb_ob1_search_t search,
                            const mca_pml_ob1_recv_request_t *request,
                            const mca_pml_ob1_recv_frag_t *match) {
    const mca_pml_base_request_t *base = &request->req_recv.req_base;
    if (is_usual(probe, search) && base->req_type == MCA_PML_REQUEST_RECV) {
        add_receive(&probe->profile, search.depth, MB_EVENT_RECEIVE,
                    (mb_envelope_t){base->req_peer, base->req_tag}, match);
    } else {
        add_unusual_receive(probe, search, base, match);
    }
}

void mb_ob1_profile_cancel(mb_ob1_probe_t *probe, const mca_pml_ob1_recv_request_t *request) {
    mb_ob1_profile_t *profile = &probe->profile;
    if (profile->row == NULL || (probe->engine != NULL && request->req_match_entry == NULL)) {
        return;
    }
    profile->row->cancels++;
    profile->row->lengths[MB_QUEUE_POSTED]--;
    if (profile->stream != NULL) {
        uint32_t distance = profile->comm->c_pml_comm->recv_sequence -
                            (uint32_t)request->req_recv.req_base.req_sequence;
        mb_stream_add(profile->stream, (mb_event_t){.kind = MB_EVENT_CANCEL, .detail = distance});
    }
}
