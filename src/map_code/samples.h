/* Counts where the calling thread is, 10,000 times a second, whether it runs or sleeps. */
#ifndef MB_MAP_CODE_SAMPLES_H
#define MB_MAP_CODE_SAMPLES_H

#include <jansson.h>
#include <stdbool.h>

enum { MB_SAMPLE_PERIOD_NS = 100000 };

bool mb_samples_start(void);
void mb_samples_stop(void);

/* Samples are kept only while this is on. */
void mb_samples_switch(bool is_on);
size_t mb_samples_count(void);

/* Empties it. Gives for each build, in hexadecimal, the offset of every sample in it. */
json_t *mb_samples_take(void);

#endif
