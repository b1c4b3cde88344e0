/* Latency and bandwidth: epochs back to back from rank 0 to rank 1. */
#include "onesided/onesided.h"

enum { RANKS = 2, MOST_ITERATIONS = 10000, LEAST_ITERATIONS = 10, BYTES_LIKE_ONE_CALL = 16384 };

/* Keeps a trial to about the time of 10,000 small operations. */
static uint64_t choose_iterations(const mb_onesided_config_t *config) {
    bool is_atomic = config->op >= MB_OP_ADD;
    uint64_t step = is_atomic ? sizeof(uint64_t) : BYTES_LIKE_ONE_CALL;
    uint64_t calls = config->smb.messages * ((config->smb.size + step - 1) / step);
    uint64_t least = is_atomic ? 1 : LEAST_ITERATIONS;
    return MOST_ITERATIONS / calls > least ? MOST_ITERATIONS / calls : least;
}

mb_status_t mb_stream_validate(mb_case_t *c) {
    mb_onesided_config_t *config = c->config;
    config->splits_messages = true;
    config->smb.messages = config->smb.messages == 0 ? 1 : config->smb.messages;
    if (config->smb.iterations == 0) {
        config->smb.iterations = choose_iterations(config);
        json_object_set_new(c->params, "iterations", json_null()); /* it follows from the size */
    }
    if (mb_saturating_multiply(config->smb.messages * config->smb.size, config->smb.iterations) >
        INT64_MAX) {
        return MB_FAIL(&c->error, MB_BAD_INPUT,
                       "window, size and iterations overflow: the limit is 2^63 - 1 bytes");
    }
    if (config->bare &&
        (config->threads > 1 || config->op >= MB_OP_ADD || config->sync != 0 ||
         config->contexts != MB_CONTEXTS_SHARED || config->nonblocking || config->fork_join)) {
        return MB_FAIL(&c->error, MB_BAD_INPUT,
                       "--bare compares only plain put and get on one thread, with --sync %s",
                       mb_sync_names[0]);
    }
    json_object_set_new(c->facts, "iterations", json_integer((json_int_t)config->smb.iterations));
    json_object_set_new(c->facts, "ranks", json_integer(RANKS));
    return mb_onesided_validate(c);
}

static void sample_bare_loop(mb_case_t *c, mb_convert_t convert) {
    mb_onesided_t *onesided = c->state;
    const mb_smb_config_t *smb = &onesided->config->smb;
    mb_window_meet();
    if (c->rank == 0) {
        double seconds = mb_window_run_bare(&onesided->window, onesided->config->op == MB_OP_PUT,
                                            smb->size, smb->messages, smb->iterations);
        mb_case_sample(c, MB_STREAM_BARE, convert(smb, seconds / (double)smb->iterations));
    }
}

/* The second of two runs finds warmer caches. An untimed first one makes both of these seconds. */
void mb_stream_trial(mb_case_t *c, mb_convert_t convert) {
    mb_onesided_t *onesided = c->state;
    const mb_smb_config_t *smb = &onesided->config->smb;
    if (onesided->config->bare) {
        mb_onesided_run(onesided);
        mb_onesided_prepare(c);
        sample_bare_loop(c, convert);
        mb_onesided_prepare(c); /* or the bare loop's data would pass the check */
    } else {
        mb_case_set_unavailable(c, MB_STREAM_BARE, "it runs only with --bare");
    }
    mb_case_sample(c, MB_STREAM_FIGURE,
                   convert(smb, mb_onesided_run(onesided) / (double)smb->iterations));
}
