/* --help and --describe, both from the option and metric tables. */
#ifndef MB_HARNESS_OUTPUT_HELP_H
#define MB_HARNESS_OUTPUT_HELP_H

#include "harness/common/command.h"

void mb_print_help(const mb_command_t *command);
void mb_print_description(const mb_command_t *command);

#endif
