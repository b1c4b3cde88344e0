/* One trial: the skipped iterations, the timed ones, and the proof of the queue's depth. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/osu.h"
#include "matchbench/statistics.h"

mb_status_t mb_osu_setup(mb_case_t *c) {
    mb_osu_t layout = mb_osu_lay_out(c);
    /* Before any step that can fail, because the peer waits for this one. */
    mb_case_prime(c, &layout.peer, 1);
    if (layout.config->window > 0 && layout.sends) {
        mb_case_receives_only_replies(c);
    }
    mb_osu_t *osu = c->state = malloc(sizeof *osu);
    if (osu == NULL) {
        return MB_FAIL(&c->error, MB_UNSUPPORTED, "out of memory");
    }
    *osu = layout;
    osu->comm = mb_case_comms(c)[0];
    osu->tags = mb_osu_choose_tags(osu->config);
    json_object_set_new(c->observed, "timed_tags", json_integer((json_int_t)osu->tags.count));
    osu->fillers.wildcard = MPI_REQUEST_NULL;
    if (osu->config->collisions > 0 && json_is_null(json_object_get(c->facts, "colliders"))) {
        mb_case_warn(c, "the tag layout is known only for Open MPI's pml ucx, so no collision rate "
                        "is claimed; the fillers have the tags that would collide there");
    }
    MB_TRY(mb_osu_allocate_buffers(c, osu));
    return mb_fillers_post(c, osu);
}

void mb_osu_prepare(mb_case_t *c) {
    mb_osu_fill_buffers(c, c->state);
}

void mb_osu_await_receiver(const mb_osu_t *osu) {
    if (osu->sends) {
        MPI_Recv(NULL, 0, MPI_CHAR, osu->peer, 0, mb_control_comm(), MPI_STATUS_IGNORE);
    } else {
        MPI_Send(NULL, 0, MPI_CHAR, osu->peer, 0, mb_control_comm());
    }
}

/* The mean over the sending ranks. */
static double time_loop(const mb_case_t *c, double (*loop)(const mb_osu_t *, uint64_t),
                        uint64_t iterations) {
    const mb_osu_t *osu = c->state;
    MPI_Barrier(mb_control_comm());
    double seconds = loop(osu, iterations);
    seconds = osu->sends ? seconds : 0;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_SUM, mb_control_comm());
    return 2 * seconds / c->ranks;
}

/* In one unbroken loop, unless something has to happen between the iterations. */
static double run_iterations(mb_case_t *c, uint64_t iterations, bool is_timed) {
    mb_osu_t *osu = c->state;
    const mb_osu_config_t *config = osu->config;
    bool in_steps = config->validation || config->cold_cache || config->tail;
    uint64_t step = in_steps ? config->threads.sides[0] : iterations;
    double total = 0;
    for (uint64_t done = 0; done < iterations; done += step) {
        if (config->validation) {
            mb_osu_fill_buffers(c, osu);
        }
        if (config->cold_cache) {
            mb_osu_empty_caches(c, osu);
        }
        double seconds =
            time_loop(c, config->window > 0 ? mb_osu_run_windows : mb_osu_run_pingpong, step);
        if (config->validation || (is_timed && done + step >= iterations)) {
            mb_osu_check_buffers(c, osu, step);
        }
        if (config->tail && is_timed) {
            osu->step_seconds[done / step] = seconds / (double)step;
        }
        total += seconds;
    }
    return total;
}

static double find_message_rate(const mb_case_t *c, double seconds_each) {
    const mb_osu_config_t *config = c->config;
    return c->ranks / 2.0 * (double)config->window / seconds_each;
}

static void sample_figure(mb_case_t *c, int metric, double seconds_each) {
    const mb_osu_config_t *config = c->config;
    mb_case_sample(c, metric,
                   config->window == 0
                       ? 1e6 * seconds_each / 2
                       : find_message_rate(c, seconds_each) * (double)config->size / 1e6);
}

static void sample_percentiles(mb_case_t *c, mb_osu_t *osu) {
    static const double fractions[] = {0.5, 0.9, 0.99};
    size_t steps = osu->config->iterations / osu->config->threads.sides[0];
    mb_sort_doubles(osu->step_seconds, steps);
    for (int i = 0; i < 3; i++) {
        sample_figure(c, MB_OSU_P50 + i,
                      mb_quantile_of_sorted(osu->step_seconds, steps, fractions[i]));
    }
}

static uint64_t count_timed_messages(const mb_case_t *c) {
    const mb_osu_config_t *config = c->config;
    return (uint64_t)c->ranks / 2 * config->iterations *
           (config->window == 0 ? 2 : config->window + 1);
}

static void sample_counts(mb_case_t *c, mb_osu_t *osu, const mb_match_counts_t *counts) {
    const mb_search_counts_t *hit = &counts->searches[MB_POSTED_HIT];
    const mb_search_counts_t *miss = &counts->searches[MB_POSTED_MISS];
    uint64_t sums[] = {hit->items + miss->items, mb_histogram_total(&hit->depth_histogram),
                       mb_histogram_total(&miss->depth_histogram), counts->in_hardware,
                       hit->time_ns + miss->time_ns};
    MPI_Allreduce(MPI_IN_PLACE, sums, sizeof sums / sizeof *sums, MPI_UINT64_T, MPI_SUM,
                  mb_control_comm());
    osu->posted = (mb_osu_totals_t){sums[0], sums[1], sums[2], sums[3]};
    mb_case_sample(c, MB_OSU_ITEMS, (double)sums[0] / (double)count_timed_messages(c));
    mb_case_sample(c, MB_OSU_SEARCH_TIME, (double)sums[4] / 1e3 / (double)count_timed_messages(c));
}

static void sample_bare_loop(mb_case_t *c) {
    const mb_osu_config_t *config = c->config;
    time_loop(c, mb_osu_run_bare, config->skipped);
    sample_figure(c, MB_OSU_BARE,
                  time_loop(c, mb_osu_run_bare, config->iterations) / (double)config->iterations);
}

void mb_osu_trial(mb_case_t *c) {
    mb_osu_t *osu = c->state;
    const mb_osu_config_t *config = osu->config;
    mb_match_counts_t counts;
    /* The bare loop goes first in every other round, so that neither gains from its place. */
    if (config->bare && c->round % 2 == 1) {
        sample_bare_loop(c);
    }
    run_iterations(c, config->skipped, false);
    mb_case_begin_count(c);
    double seconds_each = run_iterations(c, config->iterations, true) / (double)config->iterations;
    mb_case_end_count(c, &counts);
    if (config->bare && c->round % 2 == 0) {
        sample_bare_loop(c);
    }

    sample_figure(c, MB_OSU_FIGURE, seconds_each);
    sample_counts(c, osu, &counts);
    if (config->tail) {
        sample_percentiles(c, osu);
    }
    if (config->window > 0) {
        mb_case_sample(c, MB_OSU_RATE, find_message_rate(c, seconds_each));
    }
}

/* Zero where the depth depends on a race, or on a structure that the probe does not describe. */
static uint64_t predict_depth(const mb_case_t *c, const mb_osu_t *osu) {
    const mb_osu_config_t *config = osu->config;
    if (!config->prepost || config->wildcard == MB_WILDCARD_PERMANENT ||
        osu->posted.in_hardware > 0 || config->threads.sides[0] > 1 ||
        config->threads.sides[1] > 1) {
        return 0;
    }
    /* UCX keeps all receives for any source in one list, which every arrival walks. */
    uint64_t in_ucx = config->any_source ? config->depth : config->colliders;
    return c->search == MB_SEARCH_ONE_LIST      ? config->depth + 1
           : c->search == MB_SEARCH_UCX_BUCKETS ? in_ucx + 1
                                                : 0;
}

mb_status_t mb_osu_verify(mb_case_t *c) {
    const mb_osu_t *osu = c->state;
    const mb_osu_totals_t *posted = &osu->posted;
    uint64_t messages = count_timed_messages(c), depth = predict_depth(c, osu);
    if (osu->data_status != MB_OK || c->probe == MB_PROBE_OFF) {
        return osu->data_status;
    }
    uint64_t arrivals = posted->hits + posted->misses + posted->in_hardware;
    if (arrivals != messages) {
        return MB_FAIL(&c->error, MB_FAILED,
                       "%" PRIu64 " messages were timed, but the probe saw %" PRIu64, messages,
                       arrivals);
    }
    if (depth > 0 && posted->items != depth * messages) {
        return MB_FAIL(&c->error, MB_FAILED,
                       "each match must search %" PRIu64 " items, but the probe saw %g", depth,
                       (double)posted->items / (double)messages);
    }
    return MB_OK;
}

mb_status_t mb_osu_finish(mb_case_t *c) {
    return mb_fillers_withdraw(c, c->state)
               ? MB_OK
               : MB_FAIL(&c->error, MB_FAILED,
                         "a filler or wildcard of rank %d took a message, so the queue was not as "
                         "claimed",
                         c->rank);
}

void mb_osu_teardown(mb_case_t *c) {
    mb_osu_t *osu = c->state;
    if (osu != NULL) {
        mb_fillers_withdraw(c, osu);
        mb_osu_free_buffers(osu);
        free(osu);
    }
}
