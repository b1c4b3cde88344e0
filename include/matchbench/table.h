/*
 * The standard table, and parts of it for a benchmark's own reporter. They borrow the records that
 * a reporter is given and print to standard output. The parts' lines start with '#'.
 */
#ifndef MATCHBENCH_TABLE_H
#define MATCHBENCH_TABLE_H

#include "matchbench/benchmark.h"

extern const mb_reporter_t mb_table_reporter;

/* The program, the library, the processor and the run's warnings. */
void mb_table_print_run(const json_t *run);

/* A case's warnings, and the reason where it did not finish. */
void mb_table_print_remarks(const json_t *record);

/* The metrics that have no value, grouped by reason. */
void mb_table_print_unavailable(const json_t *unavailable);

/* Where hardware matching was requested or seen: who matched. It is also one of the remarks. */
void mb_table_print_card_share(const json_t *record);

#endif
