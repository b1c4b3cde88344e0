/*
 * Puts a whole job to sleep, so that another can have its CPUs.
 *
 * A rank that waits inside MPI spins. So the first rank of each host waits by polling every few
 * milliseconds, and wakes its neighbours through a semaphore. Rank 0 waits for its input instead.
 */
#ifndef MB_HARNESS_SLEEP_H
#define MB_HARNESS_SLEEP_H

/* How well a job slept. Some libraries have threads that never stop spinning. */
typedef struct {
    double seconds;
    double cpu_seconds; /* of the rank that used most */
} mb_sleep_t;

/* All three are collective. */
void mb_sleep_open(void);
void mb_sleep_close(void);

/* Gives every rank the next line of rank 0's standard input, to free; or NULL at its end. */
char *mb_sleep_until_line(mb_sleep_t *slept);

#endif
