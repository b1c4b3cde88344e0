#include "probe/ucx/state.h"

#include "probe/clock.h"

mb_ucx_probe_t mb_ucx_state = {
    .version = MB_UCX_PROBE_VERSION,
    .prepare_clock = mb_clock_measure_floor,
};

uint32_t mb_ucx_bucket_mask = UINT32_MAX;

/* The hooks use the hidden name, which needs no lookup through the symbol table. */
extern mb_ucx_probe_t ucp_matchbench_probe
    __attribute__((alias("mb_ucx_state"), visibility("default")));

__attribute__((constructor)) static void read_environment(void) {
    mb_ucx_state.one_bucket = mb_ucx_wants_one_bucket();
    mb_ucx_bucket_mask = mb_ucx_state.one_bucket ? 0 : UINT32_MAX;
}
