/* What the user has chosen. params.c fills it in. */
#ifndef MB_PROBE_OB1_SETTINGS_H
#define MB_PROBE_OB1_SETTINGS_H

#include <stdbool.h>

/* The MCA parameters. A communicator takes their values when it is created. */
typedef struct {
    int engine; /* 0 for stock, else 1 + the position in mb_match_engines */
    int level;
    int bins;
    char *profile; /* a folder */
    bool profile_counts;
    unsigned long long trace_bytes;
} mb_ob1_params_t;

extern mb_ob1_params_t mb_ob1_params;

#endif
