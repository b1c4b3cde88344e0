#include "harness/environment/resources.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <omp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "harness/common/job.h"

static uint64_t lesser(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

/* The number after `key` on the first line that starts with it, or UINT64_MAX. */
static uint64_t read_number(const char *path, const char *key) {
    uint64_t number = UINT64_MAX;
    FILE *file = fopen(path, "r");
    if (file == NULL) {
        return number;
    }
    char line[256];
    while (number == UINT64_MAX && fgets(line, sizeof line, file) != NULL) {
        if (strncmp(line, key, strlen(key)) == 0) {
            char *end = NULL;
            uint64_t value = strtoull(line + strlen(key), &end, 10);
            number = end == line + strlen(key) ? UINT64_MAX : value;
        }
    }
    fclose(file);
    return number;
}

/* Slurm sets its limit on the job, some levels above the group that holds the process. */
static uint64_t read_limit_upwards(const char *root, char *group, const char *file_name) {
    uint64_t limit = UINT64_MAX;
    for (char *end = strchr(group, '\0'); end != NULL; end = strrchr(group, '/')) {
        *end = '\0';
        char path[2 * PATH_MAX];
        snprintf(path, sizeof path, "%s%s/%s", root, group, file_name);
        limit = lesser(limit, read_number(path, ""));
    }
    return limit;
}

static uint64_t find_cgroup_memory_limit(void) {
    uint64_t limit = UINT64_MAX;
    FILE *file = fopen("/proc/self/cgroup", "r");
    if (file == NULL) {
        return limit;
    }
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file) != NULL) {
        line[strcspn(line, "\n")] = '\0';
        char *version_1 = strstr(line, ":memory:");
        if (version_1 != NULL) {
            limit = lesser(limit, read_limit_upwards("/sys/fs/cgroup/memory", version_1 + 8,
                                                     "memory.limit_in_bytes"));
        } else if (strncmp(line, "0::", 3) == 0) {
            limit = lesser(limit, read_limit_upwards("/sys/fs/cgroup", line + 3, "memory.max"));
        }
    }
    fclose(file);
    return limit;
}

mb_status_t mb_resources_check_memory(uint64_t bytes, mb_error_t *error) {
    double host_sum = mb_job_sum_on_host((double)bytes);
    uint64_t on_host = host_sum >= 0x1p64 ? UINT64_MAX : (uint64_t)host_sum;
    uint64_t available =
        lesser(mb_saturating_multiply(read_number("/proc/meminfo", "MemAvailable:"), 1024),
               find_cgroup_memory_limit());
    if (on_host > available || on_host == UINT64_MAX) {
        return MB_FAIL(error, MB_UNSUPPORTED,
                       "needs %s of memory on the host of rank %d, where %s is available",
                       mb_format_bytes(on_host).text, mb_job.rank, mb_format_bytes(available).text);
    }
    struct rlimit address_space;
    if (getrlimit(RLIMIT_AS, &address_space) == 0 && bytes > address_space.rlim_cur) {
        return MB_FAIL(error, MB_UNSUPPORTED, "needs %s of memory on rank %d, but ulimit -v is %s",
                       mb_format_bytes(bytes).text, mb_job.rank,
                       mb_format_bytes(address_space.rlim_cur).text);
    }
    return MB_OK;
}

/* Not getrusage, whose figure includes the launcher that this process was forked from. */
uint64_t mb_find_peak_memory(void) {
    return mb_saturating_multiply(read_number("/proc/self/status", "VmHWM:"), 1024);
}

void mb_resources_forget_peak_memory(void) {
    FILE *file = fopen("/proc/self/clear_refs", "w");
    if (file != NULL) {
        fputs("5", file); /* the code for the peak, in proc(5) */
        fclose(file);
    }
}

mb_status_t mb_resources_check_tag(uint64_t largest_tag, mb_error_t *error) {
    int *bound = NULL;
    int found = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &bound, &found);
    if (found && largest_tag > (uint64_t)*bound) {
        return MB_FAIL(error, MB_UNSUPPORTED,
                       "needs tags up to %" PRIu64 ", but this MPI's MPI_TAG_UB is %d", largest_tag,
                       *bound);
    }
    return MB_OK;
}

static void *wait_for_release(void *release) {
    while (sem_wait(release) != 0) {
    }
    return NULL;
}

static void use_openmp_stack_size(pthread_attr_t *attributes) {
    const char *text = getenv("OMP_STACKSIZE");
    uint64_t size;
    mb_error_t ignored;
    if (text != NULL && mb_parse_size(text, &size, &ignored) == MB_OK) {
        /* OpenMP reads a bare number as kibibytes. */
        bool is_bare = isdigit((unsigned char)text[strlen(text) - 1]);
        pthread_attr_setstacksize(attributes, is_bare ? mb_saturating_multiply(size, 1024) : size);
    }
}

/* The OpenMP runtime exits where it cannot start a thread, so plain threads try first. */
static mb_status_t try_threads(uint64_t wanted, mb_error_t *error) {
    pthread_t *threads = calloc(wanted, sizeof *threads);
    sem_t release;
    sem_init(&release, 0, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    use_openmp_stack_size(&attributes);
    uint64_t running = 1; /* this one */
    while (threads != NULL && running < wanted &&
           pthread_create(&threads[running], &attributes, wait_for_release, &release) == 0) {
        running++;
    }
    mb_job_sum_on_host(0); /* the ranks of a host must be able to hold theirs at the same time */
    for (uint64_t i = 1; i < running; i++) {
        sem_post(&release);
    }
    for (uint64_t i = 1; i < running; i++) {
        pthread_join(threads[i], NULL);
    }
    pthread_attr_destroy(&attributes);
    sem_destroy(&release);
    free(threads);
    if (running < wanted) {
        return MB_FAIL(error, MB_UNSUPPORTED,
                       "needs %" PRIu64 " threads on rank %d, but the machine gave only %" PRIu64
                       "; see ulimit -u and ulimit -v, or lower OMP_STACKSIZE",
                       wanted, mb_job.rank, running);
    }
    return MB_OK;
}

static mb_status_t check_team(int threads, mb_error_t *error) {
    if (omp_get_dynamic() && threads > 1) {
        return MB_FAIL(
            error, MB_UNSUPPORTED,
            "needs an OpenMP team of exactly %d threads on rank %d, but OMP_DYNAMIC lets "
            "the runtime shrink it; unset it",
            threads, mb_job.rank);
    }
    int team = 0;
#pragma omp parallel num_threads(threads) reduction(+ : team)
    team++;
    if (team != threads) {
        return MB_FAIL(error, MB_UNSUPPORTED,
                       "needs an OpenMP team of %d threads on rank %d, but got %d; see %s", threads,
                       mb_job.rank, team,
                       omp_get_thread_limit() < threads ? "OMP_THREAD_LIMIT"
                                                        : "OMP_MAX_ACTIVE_LEVELS");
    }
    return MB_OK;
}

mb_status_t mb_resources_check_threads(uint64_t threads, mb_error_t *error) {
    uint64_t most = mb_job_max(threads);
    if (most > MB_MAX_THREADS) {
        return MB_FAIL(error, MB_UNSUPPORTED,
                       "needs %" PRIu64 " threads on one rank; the limit is %d", most,
                       MB_MAX_THREADS);
    }
    MB_TRY(mb_job_agree(try_threads(threads, error), error));
    return check_team((int)threads, error);
}
