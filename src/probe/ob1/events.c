/* What a profile records of each search. All of this runs under the matching lock. */
#include "probe/ob1/internal.h"

/* A short untimed search with no trace is the usual case, and needs no saved registers. */
#define RARE static __attribute__((noinline))

MB_ALWAYS_INLINE bool is_usual(const mb_ob1_probe_t *probe, mb_ob1_search_t search) {
    return !mb_recorder_needs_timing(search.started, search.depth) &&
           probe->level == MB_LEVEL_PROFILED;
}

RARE void finish_unusual_search(mb_ob1_probe_t *probe, mb_ob1_search_t search,
                                mb_outcome_t outcome) {
    mb_recorder_add_time(&probe->profile.recorder, search.started, search.depth, outcome);
    if (probe->level != MB_LEVEL_PROFILED) {
        mb_ob1_count_search(probe, search, outcome);
    }
    if (search.started != 0) {
        mb_profile_note_time();
    }
}

MB_ALWAYS_INLINE uint64_t count_bytes(const mca_pml_ob1_hdr_t *header,
                                      const mca_btl_base_segment_t *segments,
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

MB_ALWAYS_INLINE mb_envelope_t read_envelope(const mca_pml_ob1_match_hdr_t *header) {
    return (mb_envelope_t){header->hdr_src, header->hdr_tag};
}

void mb_ob1_profile_arrival(mb_ob1_probe_t *probe, mb_ob1_search_t search, const void *header,
                            const void *segments, size_t segment_count,
                            const mca_pml_ob1_recv_request_t *match) {
    mb_recorder_t *recorder = &probe->profile.recorder;
    if (!is_usual(probe, search)) {
        finish_unusual_search(probe, search, match != NULL ? MB_POSTED_HIT : MB_POSTED_MISS);
    }
    /* A message that completes a blocking probe searches again, and is counted then. */
    if (match == NULL || match->req_recv.req_base.req_type != MCA_PML_REQUEST_PROBE) {
        mb_profile_add_message(recorder->row, count_bytes(header, segments, segment_count));
    }
    mb_recorder_add_arrival(recorder, search.depth, match != NULL, read_envelope(header));
}

void mb_ob1_profile_early_arrival(mb_ob1_probe_t *probe, const mca_pml_ob1_recv_frag_t *frag) {
    mb_recorder_t *recorder = &probe->profile.recorder;
    if (recorder->row != NULL) {
        mb_profile_lengthen(recorder->row, MB_QUEUE_UNEXPECTED);
        mb_profile_add_message(recorder->row,
                               count_bytes(&frag->hdr, frag->segments, frag->num_segments));
    }
    if (recorder->stream != NULL) {
        mb_envelope_t message = read_envelope(&frag->hdr.hdr_match);
        mb_stream_add(recorder->stream, (mb_event_t){MB_EVENT_EARLY_ARRIVAL, false, message, 0});
    }
}

MB_ALWAYS_INLINE void add_receive(mb_ob1_profile_t *profile, uint32_t depth, mb_event_kind_t kind,
                                  mb_envelope_t wanted, const mca_pml_ob1_recv_frag_t *match) {
    uint32_t source = match != NULL ? (uint32_t)match->hdr.hdr_match.hdr_src : 0;
    mb_recorder_add_receive(&profile->recorder, depth,
                            (mb_event_t){kind, match != NULL, wanted, source});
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
    if (profile->recorder.row == NULL ||
        (probe->engine != NULL && request->req_match_entry == NULL)) {
        return;
    }
    uint32_t distance = profile->comm->c_pml_comm->recv_sequence -
                        (uint32_t)request->req_recv.req_base.req_sequence;
    profile->recorder.row->cancels++;
    mb_recorder_withdraw(&profile->recorder, distance);
}
