/*
 * Put in front of a real libucp, this makes it one that was built without --enable-mt. Such a
 * ucp_worker_create succeeds for UCS_THREAD_MODE_MULTI, but its worker is single-threaded.
 */
#include <dlfcn.h>
#include <ucp/api/ucp.h>

ucs_status_t ucp_worker_create(ucp_context_h context, const ucp_worker_params_t *params,
                               ucp_worker_h *worker_p) {
    /* Open MPI may have loaded UCX privately, so the real function is looked for by its file. */
    __typeof__(ucp_worker_create) *create;
    *(void **)&create = dlsym(dlopen("libucq.so.0", RTLD_LAZY), "ucp_worker_create");
    ucp_worker_params_t granted = *params;
    if (granted.thread_mode == UCS_THREAD_MODE_MULTI) {
        granted.thread_mode = UCS_THREAD_MODE_SINGLE;
    }
    return create(context, &granted, worker_p);
}
