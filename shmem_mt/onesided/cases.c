/* From options to a one-sided case that is ready to run. */
#include <ctype.h>
#include <inttypes.h>
#include <omp.h>
#include <stdlib.h>

#include "matchbench/job.h"
#include "onesided/onesided.h"

const char *const mb_op_names[] = {"put", "get", "add", "fetch-add", NULL};
const char *const mb_contexts_names[] = {"shared", "per-thread", NULL};

mb_status_t mb_onesided_parse_numbered(const mb_option_t *option, const char *text,
                                       mb_values_t *values, mb_error_t *error) {
    static const int smb_ops[] = {MB_OP_GET, MB_OP_PUT, -1};
    const int *numbered = option->choices == mb_op_names ? smb_ops : mb_smb_syncs;
    for (int i = 0; isdigit((unsigned char)text[0]) && text[1] == '\0' && numbered[i] >= 0; i++) {
        if (i == text[0] - '0') {
            return mb_values_add(option, (mb_value_t){.choice = numbered[i]}, values, error);
        }
    }
    mb_option_t by_name = *option;
    by_name.parse = NULL;
    return mb_option_parse_values(&by_name, text, values, error);
}

static mb_work_t find_work(const mb_onesided_config_t *config) {
    return (mb_work_t){
        .steps = mb_smb_count_steps(&config->smb),
        .messages = config->smb.messages,
        .size = config->smb.size,
        .unit = config->op >= MB_OP_ADD ? sizeof(uint64_t) : 1,
        .splits_messages = config->splits_messages,
    };
}

static uint64_t count_bytes(const mb_work_t *work) {
    return work->steps * work->messages * work->size;
}

static uint64_t count_busy_threads(const mb_onesided_config_t *config) {
    mb_work_t work = find_work(config);
    uint64_t pieces = work.splits_messages ? work.size / work.unit : work.messages;
    return pieces < config->threads ? pieces : config->threads;
}

/* The twins have different words for how they are used, so those words go in the curve's name. */
static void name_curve(mb_case_t *c) {
    const mb_onesided_config_t *config = c->config;
    const char *lanes = config->contexts == MB_CONTEXTS_SHARED ? "shared " MB_MODEL_LANE
                                                               : "per-thread " MB_MODEL_LANE "s";
    mb_case_name_curve(c, MB_MODEL_TITLE ", %s, %s%s", mb_sync_names[config->sync], lanes,
                       config->nonblocking ? ", non-blocking" : "");
}

mb_status_t mb_onesided_validate(mb_case_t *c) {
    const mb_onesided_config_t *config = c->config;
    const mb_runtime_t *runtime = MB_MODEL_RUNTIME;
    if (config->op >= MB_OP_ADD && (config->smb.size % sizeof(uint64_t) || config->smb.size == 0)) {
        return MB_FAIL(&c->error, MB_BAD_INPUT,
                       "--op %s works on 8-byte words, which a size of %" PRIu64 " is not made of",
                       mb_op_names[config->op], config->smb.size);
    }
    if (config->op >= MB_OP_ADD && config->nonblocking) {
        return MB_FAIL(&c->error, MB_BAD_INPUT,
                       "--nonblocking is for put and get; OpenSHMEM 1.4 has no _nbi atomics");
    }
    if (config->fork_join && config->contexts == MB_CONTEXTS_PER_THREAD) {
        return MB_FAIL(&c->error, MB_BAD_INPUT,
                       "--fork-join ends its threads in every epoch, so they cannot keep "
                       "--contexts per-thread");
    }
    if (runtime != NULL) {
        json_object_set_new(c->facts, "runtime", json_string(runtime->name));
    }
    name_curve(c);
    if (!c->only_planned) {
        json_object_set_new(c->facts, "threading", json_string(mb_threading_names[c->threading]));
    }
    json_object_set_new(c->facts, "busy_threads",
                        json_integer((json_int_t)count_busy_threads(config)));
    return MB_OK;
}

void mb_onesided_state_needs(const mb_case_t *c, mb_needs_t *needs) {
    const mb_onesided_config_t *config = c->config;
    mb_work_t work = find_work(config);
    mb_peers_t peers;
    mb_smb_find_peers(&config->smb, c->rank, c->ranks, &peers);
    needs->threads = peers.target_count > 0 ? config->threads : 1;
    needs->bytes = mb_saturating_add(3 * count_bytes(&work), config->smb.cache);
    needs->runtime_bytes = mb_window_count_runtime_bytes(count_bytes(&work), c->ranks);
}

/* A new thread would otherwise inherit the one CPU that the main thread is bound to. */
static void copy_placement(mb_worker_t *workers, int threads) {
#pragma omp parallel num_threads(threads)
    {
        cpu_set_t cpus;
        if (pthread_getaffinity_np(pthread_self(), sizeof cpus, &cpus) == 0) {
            pthread_attr_setaffinity_np(&workers[omp_get_thread_num()].attributes, sizeof cpus,
                                        &cpus);
        }
    }
}

static void warn_of_limits(mb_case_t *c) {
    const mb_onesided_config_t *config = c->config;
    if (c->threading != MB_THREADS_MULTIPLE) {
        mb_case_warn(c, "the library did not grant full threading, so the calls were %s",
                     c->threading == MB_THREADS_SERIALIZED ? "serialized by a lock"
                                                           : "funneled through the main thread");
    }
    if (count_busy_threads(config) < config->threads) {
        mb_case_warn(c, "only %" PRIu64 " of the %" PRIu64 " threads have anything to move",
                     count_busy_threads(config), config->threads);
    }
}

static mb_status_t open_window(mb_case_t *c, mb_onesided_t *onesided, uint64_t *lane_bytes) {
    const mb_onesided_config_t *config = onesided->config;
    mb_window_plan_t plan = {
        .sync = config->sync,
        .own_lanes = config->contexts == MB_CONTEXTS_PER_THREAD,
        .threads = (int)config->threads,
        .peers = &onesided->peers,
        .bytes = count_bytes(&onesided->work),
        .lane_bytes = lane_bytes,
    };
    for (int thread = 0; thread < plan.threads; thread++) {
        mb_worker_t *worker = &onesided->workers[thread];
        worker->onesided = onesided;
        worker->index = thread;
        worker->share = mb_share_find(&onesided->work, (size_t)thread, config->threads,
                                      plan.own_lanes && !MB_MODEL_LANES_SHARE_MEMORY);
        pthread_attr_init(&worker->attributes);
        lane_bytes[thread] = onesided->work.steps * worker->share.messages * worker->share.bytes;
    }
    if (config->fork_join && onesided->peers.target_count > 0) {
        copy_placement(onesided->workers, plan.threads);
    }
    return mb_window_open(c, &plan, &onesided->window);
}

mb_status_t mb_onesided_setup(mb_case_t *c) {
    const mb_onesided_config_t *config = c->config;
    if (c->threading == MB_THREADS_FUNNELED &&
        (config->fork_join || config->contexts == MB_CONTEXTS_PER_THREAD)) {
        return MB_FAIL(&c->error, MB_UNSUPPORTED,
                       "this library lets only the main thread communicate, which rules out "
                       "--fork-join and --contexts per-thread");
    }
    warn_of_limits(c);
    mb_onesided_t *onesided = c->state = calloc(1, sizeof *onesided);
    uint64_t *lane_bytes = calloc(config->threads, sizeof *lane_bytes);
    if (onesided != NULL) {
        onesided->config = config;
        onesided->threading = c->threading;
        onesided->work = find_work(config);
        onesided->workers = calloc(config->threads, sizeof *onesided->workers);
        onesided->image = malloc(count_bytes(&onesided->work) + 1);
        onesided->scratch = config->splits_messages ? NULL : calloc(config->smb.cache + 1, 1);
        mb_smb_find_peers(&config->smb, c->rank, c->ranks, &onesided->peers);
    }
    bool allocated = onesided && lane_bytes && onesided->workers && onesided->image &&
                     (config->splits_messages || onesided->scratch);
    mb_status_t status = MB_FAIL(&c->error, MB_UNSUPPORTED, "out of memory");
    if (mb_job_min(allocated) && allocated) {
        status = open_window(c, onesided, lane_bytes);
    }
    free(lane_bytes);
    return status;
}

void mb_onesided_teardown(mb_case_t *c) {
    mb_onesided_t *onesided = c->state;
    if (onesided == NULL) {
        return;
    }
    mb_window_close(&onesided->window);
    for (uint64_t i = 0; onesided->workers != NULL && i < onesided->config->threads; i++) {
        if (onesided->workers[i].onesided != NULL) {
            pthread_attr_destroy(&onesided->workers[i].attributes);
        }
    }
    free(onesided->workers);
    free(onesided->image);
    free(onesided->scratch);
    free(onesided);
}
