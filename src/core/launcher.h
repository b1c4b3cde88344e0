/* A process's rank as its launcher states it, for code that runs where MPI cannot be asked. */
#ifndef MB_CORE_LAUNCHER_H
#define MB_CORE_LAUNCHER_H

#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>

typedef struct {
    bool has_launcher; /* without one, this is rank 0 of 1 */
    int rank;
    int ranks; /* rank + 1 where the launcher does not say */
} mb_launch_t;

/* -1 unless the variable holds a whole number that is not negative. */
static inline int mb_launcher_read_number(const char *variable) {
    const char *text = variable == NULL ? NULL : getenv(variable);
    if (text == NULL) {
        return -1;
    }
    char *end;
    long number = strtol(text, &end, 10);
    return end != text && *end == '\0' && number >= 0 && number < INT_MAX ? (int)number : -1;
}

static inline mb_launch_t mb_launcher_read(void) {
    /*
     * The first rank that is set wins, and the order matters. Inside a Slurm job, mpirun starts a
     * daemon on each host with srun. The ranks inherit that daemon's SLURM_PROCID, and its
     * PMIX_RANK where srun uses PMIx, so the variables that mpirun itself sets must come first.
     */
    static const struct {
        const char *rank, *ranks;
        bool needs_ranks;
    } launchers[] = {
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", false}, /* Open MPI's mpirun */
        {"PMI_RANK", "PMI_SIZE", false}, /* Hydra, which MPICH and Intel MPI use; srun --mpi=pmi2 */
        {"PMI_ID", NULL, false},         /* Hydra with -pmi-port */
        {"PALS_RANKID", NULL, false},    /* HPE Cray's mpiexec */
        {"PMIX_RANK", "SLURM_STEP_NUM_TASKS",
         false}, /* any PMIx launcher; only srun gives a size */
        /* A batch script has a SLURM_PROCID too, but only the tasks of srun have a step's size. */
        {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", true},
    };
    for (size_t i = 0; i < sizeof launchers / sizeof *launchers; i++) {
        int rank = mb_launcher_read_number(launchers[i].rank);
        int ranks = mb_launcher_read_number(launchers[i].ranks);
        if (rank >= 0 && (ranks > 0 || !launchers[i].needs_ranks)) {
            return (mb_launch_t){true, rank, ranks > rank ? ranks : rank + 1};
        }
    }
    return (mb_launch_t){false, 0, 1};
}

#endif
