#include "finepoints/support.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <time.h>

enum { NS_PER_SECOND = 1000000000 };

int fp_raise(MPI_Comm comm, int error) {
    if (error != MPI_SUCCESS) {
        MPI_Comm_call_errhandler(comm == MPI_COMM_NULL ? MPI_COMM_WORLD : comm, error);
    }
    return error;
}

bool fp_info_get(MPI_Info info, const char *key, char value[FP_INFO_VALUE_SIZE]) {
    int found = 0;
    if (info != MPI_INFO_NULL) {
        MPI_Info_get(info, key, FP_INFO_VALUE_SIZE - 1, value, &found);
    }
    return found;
}

bool fp_info_get_number(MPI_Info info, const char *key, uint64_t *value) {
    char text[FP_INFO_VALUE_SIZE], *end = text;
    if (!fp_info_get(info, key, text)) {
        return true;
    }
    errno = 0;
    *value = strtoull(text, &end, 10);
    return isdigit((unsigned char)text[0]) && *end == '\0' && errno == 0 &&
           *value <= INT64_MAX / 1000;
}

uint64_t fp_read_clock_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

void fp_withdraw_receive(MPI_Request *request) {
    if (*request != MPI_REQUEST_NULL) {
        fp_onward.Cancel(request);
        fp_onward.Wait(request, MPI_STATUS_IGNORE);
    }
}
