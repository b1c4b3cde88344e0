/* Parts of the standard table that other reporters reuse. Their lines start with '#'. */
#ifndef MB_HARNESS_TABLE_H
#define MB_HARNESS_TABLE_H

#include "matchbench/benchmark.h"

extern const mb_reporter_t mb_table_reporter;

void mb_table_print_run(const json_t *run);

/* A case's warnings, and the reason where it did not finish. */
void mb_table_print_remarks(const json_t *record);

/* The metrics that have no value, grouped by reason. */
void mb_table_print_unavailable(const json_t *unavailable);

#endif
