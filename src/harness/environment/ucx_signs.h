/* What an unpatched UCX shows of hardware matching: in its variables, its log and its ucx_info. */
#ifndef MB_HARNESS_UCX_SIGNS_H
#define MB_HARNESS_UCX_SIGNS_H

#include <stdbool.h>

/* Ordered so that the least over the ranks is what holds for the job. */
typedef enum { MB_FINDING_NO, MB_FINDING_UNKNOWN, MB_FINDING_YES } mb_finding_t;

/* Whether this process's variables switch it on, by data/offload-requests.txt. */
bool mb_ucx_is_offload_requested(void);

/* Whether the file UCX_LOG_FILE says so. Silence proves nothing: the log's level may be too low. */
bool mb_ucx_log_shows_capable(void);
bool mb_ucx_log_shows_activated(void);

/* Whether the loaded UCX would use a card's matching in a job of that size. Starts a process. */
mb_finding_t mb_ucx_ask_whether_capable(int ranks);

#endif
