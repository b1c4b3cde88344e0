/* MPI ignores some arguments on some ranks, where they may be anything. Those are never read. */
#include "probe/pmpi/bytes.h"

#include <string.h>

/* NOLINTBEGIN(performance-no-int-to-ptr): the arguments were passed as words */

/* A buffer's counts and types are the first of each that follow it. */
static uint64_t add_up(const char *letters, const mb_word_t *words, int first, int parts) {
    size_t counts = strcspn(letters, "inIN"), types = strcspn(letters, "tT");
    bool is_uniform = letters[counts] == 'i' || letters[counts] == 'n';
    if (is_uniform) {
        MPI_Count count = letters[counts] == 'i' ? (int)words[counts] : (MPI_Count)words[counts];
        return mb_count_bytes(count * parts, (MPI_Datatype)words[types]);
    }
    if (words[counts] == 0 || words[types] == 0) {
        return 0;
    }
    uint64_t bytes = 0;
    MPI_Count of_one_type = 0;
    for (int part = first; part < first + parts; part++) {
        MPI_Count count = letters[counts] == 'I' ? ((const int *)words[counts])[part]
                                                 : ((const MPI_Count *)words[counts])[part];
        if (letters[types] == 'T') {
            bytes += mb_count_bytes(count, ((const MPI_Datatype *)words[types])[part]);
        } else {
            of_one_type += count;
        }
    }
    return bytes + mb_count_bytes(of_one_type, (MPI_Datatype)words[types]);
}

static int count_neighbours(MPI_Comm comm, int rank) {
    int topology, sources, targets = 0, is_weighted;
    PMPI_Topo_test(comm, &topology);
    if (topology == MPI_CART) {
        PMPI_Cartdim_get(comm, &targets);
        targets *= 2;
    } else if (topology == MPI_GRAPH) {
        PMPI_Graph_neighbors_count(comm, rank, &targets);
    } else if (topology == MPI_DIST_GRAPH) {
        PMPI_Dist_graph_neighbors_count(comm, &sources, &targets, &is_weighted);
    }
    return targets;
}

uint64_t mb_count_call_bytes(const mb_function_t *function, const mb_word_t *words, MPI_Comm comm) {
    bool needs_comm = strchr(function->signature, 'c') != NULL;
    if (function->bytes == MB_BYTES_OF_NOTHING || (needs_comm && comm == MPI_COMM_NULL)) {
        return 0;
    }
    int rank = 0, size = 1, is_inter = 0;
    if (comm != MPI_COMM_NULL) {
        PMPI_Comm_test_inter(comm, &is_inter);
    }
    if (is_inter) {
        return 0;
    }
    const char *letters = function->signature;
    size_t sent = strcspn(letters, "b"), received = (size_t)(strrchr(letters, 'b') - letters);
    if (function->bytes == MB_BYTES_OF_BUFFER) {
        return add_up(letters + sent, words + sent, 0, 1);
    }
    if (comm != MPI_COMM_NULL) {
        PMPI_Comm_rank(comm, &rank);
        PMPI_Comm_size(comm, &size);
    }
    bool is_received = function->bytes == MB_BYTES_OF_RECEIVED_PART;
    size_t buffer = is_received ? received : sent;
    if ((void *)words[buffer] == MPI_IN_PLACE) {
        buffer = is_received ? sent : received;
    }
    if (function->bytes == MB_BYTES_OF_SENT_PART || is_received) {
        return add_up(letters + buffer, words + buffer, rank, 1);
    }
    int parts = function->bytes == MB_BYTES_OF_ALL_PARTS ? size : count_neighbours(comm, rank);
    return add_up(letters + buffer, words + buffer, 0, parts);
}

/* NOLINTEND(performance-no-int-to-ptr) */
