/*
 * Where records go: the JSON Lines file and the reporter. Every rank may call these, and only the
 * one that has opened the output writes. Each record is flushed as it is written.
 */
#ifndef MB_HARNESS_OUTPUT_H
#define MB_HARNESS_OUTPUT_H

#include "harness/common/command.h"
#include "matchbench/job.h"

/* Names the program in messages. */
void mb_output_set_program(const char *name);
void mb_output_print_error(const char *message);

mb_status_t mb_output_open(const mb_command_t *command, mb_error_t *error);

/* Takes both values. A record that cannot be written ends the job. */
void mb_output_write_run(json_t *environment, json_t *warnings);

/* Remembers the case in progress, for mb_abandon. */
void mb_output_begin_case(const mb_case_t *c);

/* A case record without results, for the caller to fill. */
json_t *mb_output_new_case_record(const mb_case_t *c, mb_status_t status, const char *reason);

/* Takes the record. */
void mb_output_write_case(json_t *record);

/* Writes the end record, if there was a run record, and closes the output. */
void mb_output_finish(mb_status_t status, const char *reason);

#endif
