/*
 * Tells the driver what an MPI really is. The driver compiles this with the MPI's own wrapper, so
 * it needs nothing but MPI and libc.
 *
 * Without an argument it starts nothing, and prints the library's file and then its version.
 * With "start" or "start-threaded" it starts MPI, and rank 0 prints a line for each rank: the PML,
 * the host, the cores of its CPUs, the host's CPUs and cores, and the list of its CPUs.
 * With "settings" it starts MPI, and rank 0 prints the settings that are in effect.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pml.h"
#include "settings.h"

enum { LINE_SIZE = 8192, HOST_SIZE = 256 };

static void print_library(void) {
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(version, &length);
    Dl_info library;
    /* Not PMPI_Init, which a preloaded profiler may define, as ours does. */
    void *function = dlsym(RTLD_DEFAULT, "PMPI_Get_library_version");
    int is_shared = function != NULL && dladdr(function, &library) != 0;
    printf("identify_mpi\t%s\n%s\n", is_shared ? library.dli_fname : "", version);
}

/* A core goes by the first of its hardware threads. 0 where Linux does not say. */
static int count_cores(const cpu_set_t *cpus) {
    cpu_set_t cores;
    CPU_ZERO(&cores);
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        char path[96], siblings[16];
        snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%zu/topology/thread_siblings_list",
                 cpu);
        FILE *file = CPU_ISSET(cpu, cpus) ? fopen(path, "r") : NULL;
        if (file != NULL) {
            if (fgets(siblings, sizeof siblings, file) != NULL) {
                CPU_SET(strtoul(siblings, NULL, 10), &cores);
            }
            fclose(file);
        }
    }
    return CPU_COUNT(&cores);
}

static void describe_rank(char *line) {
    char host[HOST_SIZE] = "";
    gethostname(host, sizeof host - 1);
    cpu_set_t cpus, all;
    CPU_ZERO(&all);
    for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN) && cpu < CPU_SETSIZE; cpu++) {
        CPU_SET((size_t)cpu, &all);
    }
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) {
        CPU_ZERO(&cpus);
    }
    int used = snprintf(line, LINE_SIZE, "identify_mpi\t%.63s\t%s\t%d\t%d\t%d\t",
                        mb_find_selected_pml(RTLD_DEFAULT), host, count_cores(&cpus),
                        CPU_COUNT(&all), count_cores(&all));
    const char *separator = "";
    for (size_t cpu = 0; cpu < CPU_SETSIZE && used < LINE_SIZE; cpu++) {
        if (CPU_ISSET(cpu, &cpus)) {
            used += snprintf(line + used, (size_t)(LINE_SIZE - used), "%s%zu", separator, cpu);
            separator = ",";
        }
    }
}

/* The level matters: a UCX without threads makes Open MPI choose another PML. */
static void print_ranks(int thread_level) {
    int rank, ranks, provided;
    MPI_Init_thread(NULL, NULL, thread_level, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    char line[LINE_SIZE];
    describe_rank(line);
    if (rank == 0) {
        printf("\nidentify_mpi\t%d\n%s\n", ranks, line);
        for (int source = 1; source < ranks; source++) {
            MPI_Recv(line, LINE_SIZE, MPI_CHAR, source, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            printf("%s\n", line);
        }
        fflush(stdout);
    } else {
        MPI_Send(line, LINE_SIZE, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
    }
    MPI_Finalize();
}

static void print_settings(void) {
    int rank, provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        printf("\n");
        mb_print_setting("fact", "pml in use", mb_find_selected_pml(RTLD_DEFAULT));
        mb_print_settings(provided);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}

int main(int argc, char **argv) {
    if (argc > 1 && strcmp(argv[1], "settings") == 0) {
        print_settings();
    } else if (argc > 1) {
        print_ranks(strcmp(argv[1], "start-threaded") == 0 ? MPI_THREAD_MULTIPLE
                                                           : MPI_THREAD_SINGLE);
    } else {
        print_library();
    }
    return EXIT_SUCCESS;
}
