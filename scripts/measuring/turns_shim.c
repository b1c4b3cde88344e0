/*
 * Preloaded under two ranks, this makes any sweep over sizes take turns. At the call that TURN_AT
 * names, which the program makes once for each size, every rank writes a byte to the pipe TURN_DONE
 * and sleeps until it can read one from TURN_GO.
 */
#include <fcntl.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int open_pipe(const char *variable) {
    const char *path = getenv(variable);
    return path == NULL ? -1 : open(path, O_RDWR);
}

static void await_turn(char message) {
    int done = open_pipe("TURN_DONE"), go = open_pipe("TURN_GO");
    if (write(done, &message, 1) != 1 || read(go, &message, 1) != 1) {
        abort();
    }
    close(done);
    close(go);
}

static void pass(const char *call) {
    static const char *wanted;
    wanted = wanted == NULL ? getenv("TURN_AT") : wanted;
    if (wanted != NULL && strcmp(call, wanted) == 0) {
        await_turn('t');
    }
}

int MPI_Barrier(MPI_Comm comm) {
    pass(__func__);
    return PMPI_Barrier(comm);
}

int MPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm *newcomm) {
    pass(__func__);
    return PMPI_Comm_split(comm, color, key, newcomm);
}

int MPI_Comm_dup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm) {
    pass(__func__);
    return PMPI_Comm_dup_with_info(comm, info, newcomm);
}

int MPI_Finalize(void) {
    await_turn('e');
    return PMPI_Finalize();
}

/* osu_latency_mt 7.4 returns from main without MPI_Finalize, which a launcher takes for a crash. */
static void finalize_if_forgotten(void) {
    int finalized = 0;
    MPI_Finalized(&finalized);
    if (!finalized) {
        MPI_Finalize();
    }
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    int code = PMPI_Init_thread(argc, argv, required, provided);
    atexit(finalize_if_forgotten);
    return code;
}
