/*
 * The driver's helper. It reads a plan as JSON on standard input, replays the call traces of one
 * job, and prints what they came to as JSON. profiling/simulation.py has the other end of both.
 */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "calls/memory.h"
#include "calls/replay.h"

typedef struct {
    const char **paths;
    size_t count;
    mb_model_t model;
    mb_costs_t costs[MB_QUEUE_COUNT];
} plan_t;

/* Gives `count` for an unknown name. */
static int find_name(const char *name, const char *const *names, int count) {
    int index = 0;
    while (index < count && strcmp(names[index], name) != 0) {
        index++;
    }
    return index;
}

static bool read_queue(json_t *queue, mb_queue_model_t *model, mb_costs_t *costs) {
    static const char *const structures[] = MB_STRUCTURE_NAMES;
    const char *structure;
    int stride, passes_wildcards;
    json_t *plain, *by_wildcard;
    if (json_unpack(queue, "{s:s, s:i, s:b, s:o, s:o}", "structure", &structure, "stride", &stride,
                    "passes_wildcards", &passes_wildcards, "plain_ns", &plain, "by_wildcard_ns",
                    &by_wildcard) != 0) {
        return false;
    }
    *model = (mb_queue_model_t){(mb_structure_t)find_name(structure, structures, MB_STRUCTURES),
                                (uint32_t)stride, passes_wildcards};
    for (size_t bin = 0; bin < MB_HISTOGRAM_BINS; bin++) {
        costs->plain[bin] = json_number_value(json_array_get(plain, bin));
        costs->by_wildcard[bin] = json_number_value(json_array_get(by_wildcard, bin));
    }
    return model->structure != MB_STRUCTURES;
}

static bool read_plan(json_t *document, plan_t *plan) {
    static const char *const changes[] = MB_CHANGE_NAMES;
    json_t *paths, *queues[MB_QUEUE_COUNT];
    const char *change;
    if (json_unpack(document, "{s:o, s:o, s:o, s:s}", "traces", &paths, "posted",
                    &queues[MB_QUEUE_POSTED], "unexpected", &queues[MB_QUEUE_UNEXPECTED], "change",
                    &change) != 0) {
        return false;
    }
    plan->model.change = (mb_change_t)find_name(change, changes, MB_CHANGES);
    plan->count = json_array_size(paths);
    plan->paths = mb_allocate(plan->count, sizeof *plan->paths);
    bool is_whole = plan->model.change != MB_CHANGES;
    for (size_t rank = 0; rank < plan->count; rank++) {
        plan->paths[rank] = json_string_value(json_array_get(paths, rank));
        is_whole = is_whole && plan->paths[rank] != NULL;
    }
    for (int queue = 0; queue < MB_QUEUE_COUNT; queue++) {
        is_whole =
            is_whole && read_queue(queues[queue], &plan->model.queues[queue], &plan->costs[queue]);
    }
    return is_whole;
}

static json_t *describe_rank(const mb_rank_tally_t *rank, uint64_t covered_ns) {
    size_t busiest = 0;
    for (size_t row = 1; row < rank->row_capacity; row++) {
        busiest = rank->row_ns[row] > rank->row_ns[busiest] ? row : busiest;
    }
    json_t *marked = json_array();
    for (size_t i = 0; i < rank->marked_count; i++) {
        json_array_append_new(marked, json_pack("[I, I]", (json_int_t)rank->marked[i].entries,
                                                (json_int_t)rank->marked[i].max_depth));
    }
    return json_pack(
        "{s:I, s:I, s:I, s:I, s:f, s:f, s:I, s:I, s:o}", "searches", (json_int_t)rank->searches,
        "posted_entries", (json_int_t)rank->entries[MB_QUEUE_POSTED], "unexpected_entries",
        (json_int_t)rank->entries[MB_QUEUE_UNEXPECTED], "max_depth", (json_int_t)rank->max_depth,
        "time_ns", rank->time_ns, "in_missed_probes_ns", rank->in_missed_probes_ns, "covered_ns",
        (json_int_t)covered_ns, "busiest_row", (json_int_t)busiest, "marked", marked);
}

/* JSON holds only UTF-8, and a path can be any bytes. */
static json_t *describe_site(const mb_site_t *site, int role) {
    static const char *const roles[] = MB_SITE_ROLE_NAMES;
    json_t *name = json_string(site->name);
    return json_pack("{s:o, s:s, s:f}", "name", name != NULL ? name : json_string("?"), "role",
                     roles[role], "time_ns", site->time_ns[role]);
}

static void print_result(const mb_merge_t *merge, const mb_tally_t *tally) {
    json_t *ranks = json_array(), *sites = json_array();
    for (size_t rank = 0; rank < merge->count; rank++) {
        json_array_append_new(
            ranks, describe_rank(&tally->ranks[rank], mb_merge_count_covered_ns(merge, rank)));
    }
    for (size_t site = 1; site < tally->site_count; site++) {
        for (int role = 0; role < MB_SITE_ROLES; role++) {
            if (tally->sites[site]->time_ns[role] > 0) {
                json_array_append_new(sites, describe_site(tally->sites[site], role));
            }
        }
    }
    json_t *result =
        json_pack("{s:o, s:o, s:I, s:I, s:I}", "ranks", ranks, "sites", sites, "messages",
                  (json_int_t)tally->messages, "never_received", (json_int_t)tally->never_received,
                  "found_too_soon", (json_int_t)tally->found_too_soon);
    json_dumpf(mb_insist(result), stdout, JSON_COMPACT);
    json_decref(result);
}

static mb_status_t follow_plan(const plan_t *plan, mb_error_t *error) {
    mb_merge_t merge;
    mb_tally_t tally;
    mb_tally_start(&tally, plan->costs, plan->count);
    mb_status_t status = mb_merge_start(&merge, plan->paths, plan->count, error);
    if (status == MB_OK) {
        status = mb_calls_replay(&merge, &plan->model, &tally, error);
    }
    if (status == MB_OK) {
        print_result(&merge, &tally);
    }
    mb_merge_release(&merge);
    mb_tally_release(&tally);
    return status;
}

int main(void) {
    plan_t plan = {0};
    mb_error_t error = {"standard input holds no plan; only the matchbench command runs this"};
    json_t *document = json_loadf(stdin, 0, NULL);
    mb_status_t status = read_plan(document, &plan) ? follow_plan(&plan, &error) : MB_BAD_INPUT;
    if (status != MB_OK) {
        fprintf(stderr, "%s\n", error.message);
    }
    free(plan.paths);
    json_decref(document);
    return (int)status;
}
