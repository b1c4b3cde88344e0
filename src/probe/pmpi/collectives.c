#include "probe/pmpi/collectives.h"

#include "probe/pmpi/transfers.h"

static void count_rooted(mb_call_in_progress_t call, mb_use_record_t *use, bool is_root) {
    bool flows_to_root = mb_functions[call.site->function].flow == MB_FLOW_TO_ROOT;
    *(flows_to_root ? &use->to_self : &use->from_self) += is_root;
    mb_count_one_more(&use->rooted_in_a_row, &use->most_rooted_in_a_row);
    mb_requests_lock(&call.thread->requests);
    mb_curve_advance(&call.thread->marks, flows_to_root ? &use->to_root : &use->from_root,
                     call.site->record->number);
    mb_requests_unlock(&call.thread->requests);
}

/* Only one thread at a time may start a collective on a communicator, so this takes no lock. */
void mb_collectives_enter(mb_call_in_progress_t call, MPI_Comm comm, int root) {
    const mb_use_t *use = mb_uses_find(call.thread, comm);
    if (use == NULL) {
        call.thread->record->joining.kind = MB_REQUEST_NONE;
        return;
    }
    mb_group_record_t *group = use->communicator->record;
    mb_flow_t flow = mb_functions[call.site->function].flow;
    bool has_root = (flow == MB_FLOW_TO_ROOT || flow == MB_FLOW_FROM_ROOT) && !group->is_inter;
    uint32_t site = call.site->record->number;
    group->recent[group->collectives % MB_RECENT_COLLECTIVES] =
        (mb_recent_collective_t){site, has_root ? (uint32_t)root : MB_ANY};
    call.thread->record->joining = (mb_request_record_t){.group = group->group,
                                                         .tag = (uint32_t)++group->collectives,
                                                         .site = site,
                                                         .kind = MB_REQUEST_COLLECTIVE};
    if (has_root && use->record != NULL) {
        count_rooted(call, use->record, (uint32_t)root == group->rank);
    } else if (flow == MB_FLOW_ONWARD && use->record != NULL) {
        count_rooted(call, use->record, group->rank == 0);
    } else if (flow == MB_FLOW_IN_STEP && use->record != NULL) {
        use->record->rooted_in_a_row = 0;
    }
}
