/*
 * A thread that wakes ten times a second, and notes that the process is alive and when each of its
 * threads last got further. After a kill, that tells a job that hung from one that was only slow.
 */
#ifndef MB_PROBE_PMPI_WATCHER_H
#define MB_PROBE_PMPI_WATCHER_H

/* In place of any that is running. */
void mb_watcher_start(void);

/* It returns at once, and the thread ends when it next wakes. */
void mb_watcher_stop(void);

#endif
