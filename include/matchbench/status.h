/* One status for every layer. Its values are the executables' exit codes. */
#ifndef MATCHBENCH_STATUS_H
#define MATCHBENCH_STATUS_H

typedef enum {
    MB_OK = 0,
    MB_FAILED = 1,
    MB_BAD_INPUT = 2,
    MB_UNSUPPORTED = 77,
    MB_TIMEOUT = 124,
} mb_status_t;

#define MB_MESSAGE_SIZE 1024

/* Owned by the caller. A function that returns anything but MB_OK has filled it. */
typedef struct {
    char message[MB_MESSAGE_SIZE];
} mb_error_t;

void mb_error_set(mb_error_t *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Fills `error` and gives `status`. A macro, so that static analysis sees the value. */
#define MB_FAIL(error, status, ...) (mb_error_set(error, __VA_ARGS__), (status))

/* Returns from the calling function unless the call gives MB_OK. */
#define MB_TRY(call)                                                                               \
    do {                                                                                           \
        mb_status_t mb_try_status = (call);                                                        \
        if (mb_try_status != MB_OK) {                                                              \
            return mb_try_status;                                                                  \
        }                                                                                          \
    } while (0)

/* As result records spell it. */
const char *mb_status_name(mb_status_t status);

#endif
