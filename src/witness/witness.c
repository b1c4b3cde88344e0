/*
 * Tells the driver what an MPI really is. The driver compiles this with the MPI's own wrapper, so
 * it needs nothing but MPI and libc.
 *
 * Without an argument it starts nothing, and prints the library's file and then its version.
 * With one it starts MPI, and rank 0 prints a line for each rank: the PML, the host and the CPUs.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "pml.h"

enum { LINE_SIZE = 8192, HOST_SIZE = 256 };

static void print_library(void) {
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(version, &length);
    Dl_info library;
    void *function = dlsym(RTLD_DEFAULT, "PMPI_Init");
    int is_shared = function != NULL && dladdr(function, &library) != 0;
    printf("witness\t%s\n%s\n", is_shared ? library.dli_fname : "", version);
}

static void describe_rank(char *line) {
    char host[HOST_SIZE] = "";
    gethostname(host, sizeof host - 1);
    int used = snprintf(line, LINE_SIZE, "witness\t%.63s\t%s\t", mb_find_selected_pml(), host);
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) {
        return;
    }
    const char *separator = "";
    for (size_t cpu = 0; cpu < CPU_SETSIZE && used < LINE_SIZE; cpu++) {
        if (CPU_ISSET(cpu, &cpus)) {
            used += snprintf(line + used, (size_t)(LINE_SIZE - used), "%s%zu", separator, cpu);
            separator = ",";
        }
    }
}

static void print_ranks(void) {
    int rank, ranks;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    char line[LINE_SIZE];
    describe_rank(line);
    if (rank == 0) {
        printf("\nwitness\t%d\n%s\n", ranks, line);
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

int main(int argc, char **argv) {
    (void)argv;
    if (argc > 1) {
        print_ranks();
    } else {
        print_library();
    }
    return EXIT_SUCCESS;
}
