#include "operations.h"

#include <stdlib.h>
#include <string.h>

#include "matchbench/benchmark_mpi.h"
#include "matchbench/payload.h"
#include "osu/pages.h"

enum { ROOT = 0, ENTERING_TAG = 1, LEFT_TAG = COLLECTIVE_LARGEST_TAG };
enum { BELOW, ABOVE, NEIGHBOURS }; /* the order of a Cartesian dimension's blocks */
#define LATENESS_SECONDS 1e-3

typedef enum { NO_BLOCK, ONE_BLOCK, BLOCK_PER_RANK, BLOCK_PER_NEIGHBOUR } blocks_t;

/* What an operation does with data. Its blocking and non-blocking calls share one. */
typedef struct {
    blocks_t outgoing, incoming;
    /* Names the payload that an incoming block must hold. NULL where none is copied. */
    uint64_t (*find_key)(const collective_t *collective, int block);
    void (*fill)(const collective_t *collective); /* NULL where no data moves */
    mb_status_t (*check)(const collective_t *collective, mb_error_t *error);
} pattern_t;

typedef struct {
    const pattern_t *pattern;
    void (*call)(const collective_t *collective);
} operation_t;

static const pattern_t *find_pattern(const collective_t *collective);

static int count_blocks(const collective_t *collective, blocks_t blocks) {
    const int counts[] = {[NO_BLOCK] = 0,
                          [ONE_BLOCK] = 1,
                          [BLOCK_PER_RANK] = collective->ranks,
                          [BLOCK_PER_NEIGHBOUR] = NEIGHBOURS};
    return counts[blocks];
}

static mb_status_t judge_data(const collective_t *collective, bool is_right, mb_error_t *error) {
    return is_right ? MB_OK : MB_FAIL(error, MB_FAILED, "rank %d got wrong data", collective->rank);
}

/* Operations that copy blocks. A block's payload names its sender and its place there. */

static uint64_t find_gathered_key(const collective_t *collective, int block) {
    return mb_payload_key(collective->fillings, block, 0);
}

static uint64_t find_broadcast_key(const collective_t *collective, int block) {
    return mb_payload_key(collective->fillings, ROOT, block);
}

static uint64_t find_transposed_key(const collective_t *collective, int block) {
    return mb_payload_key(collective->fillings, block, collective->rank);
}

/* The rank below sends its block for the rank above it, and the other way round. */
static uint64_t find_neighbour_key(const collective_t *collective, int block) {
    int step = block == BELOW ? collective->ranks - 1 : 1;
    return mb_payload_key(collective->fillings, (collective->rank + step) % collective->ranks,
                          block == BELOW ? ABOVE : BELOW);
}

static void fill_copies(const collective_t *collective) {
    const pattern_t *pattern = find_pattern(collective);
    size_t size = collective->size;
    for (int block = 0; block < count_blocks(collective, pattern->outgoing); block++) {
        mb_payload_fill(collective->outgoing + (size_t)block * size, size,
                        mb_payload_key(collective->fillings, collective->rank, block));
    }
    for (int block = 0; block < count_blocks(collective, pattern->incoming); block++) {
        mb_payload_poison(collective->incoming + (size_t)block * size, size,
                          pattern->find_key(collective, block));
    }
}

static bool holds_block(const collective_t *collective, int place, int block) {
    size_t size = collective->size;
    return mb_payload_find_damage(collective->incoming + (size_t)place * size, size,
                                  find_pattern(collective)->find_key(collective, block)) == size;
}

static bool holds_every_block(const collective_t *collective) {
    for (int block = 0; block < count_blocks(collective, find_pattern(collective)->incoming);
         block++) {
        if (!holds_block(collective, block, block)) {
            return false;
        }
    }
    return true;
}

static mb_status_t check_copies(const collective_t *collective, mb_error_t *error) {
    return judge_data(collective, holds_every_block(collective), error);
}

static mb_status_t check_broadcast(const collective_t *collective, mb_error_t *error) {
    return collective->rank == ROOT ? MB_OK : check_copies(collective, error);
}

/*
 * In a ring of two, both blocks come from one rank, and they must still cross. MPI 4.0 spells that
 * out, also as an erratum to 3.1. Older libraries swap them, so that fault has its own message.
 */
static mb_status_t check_neighbours(const collective_t *collective, mb_error_t *error) {
    bool is_right = holds_every_block(collective);
    if (!is_right && holds_block(collective, BELOW, ABOVE) &&
        holds_block(collective, ABOVE, BELOW)) {
        return MB_FAIL(
            error, MB_FAILED,
            "rank %d got its two neighbours' blocks swapped, which MPI forbids even where "
            "both are one rank",
            collective->rank);
    }
    return judge_data(collective, is_right, error);
}

/* Reductions. OSU sums integers, and leaves out the sizes that hold no whole number of them. */

static bool sums_words(size_t size) {
    return size % sizeof(unsigned) == 0;
}

static int count_terms(size_t size) {
    return (int)(sums_words(size) ? size / sizeof(unsigned) : size);
}

static MPI_Datatype choose_term_type(size_t size) {
    return sums_words(size) ? MPI_UNSIGNED : MPI_UNSIGNED_CHAR;
}

static void multiply(unsigned char *buffer, size_t size, uint64_t factor) {
    for (size_t i = 0; sums_words(size) && i < size; i += sizeof(unsigned)) {
        unsigned word;
        memcpy(&word, buffer + i, sizeof word);
        word *= (unsigned)factor;
        memcpy(buffer + i, &word, sizeof word);
    }
    for (size_t i = 0; !sums_words(size) && i < size; i++) {
        buffer[i] = (unsigned char)(buffer[i] * factor);
    }
}

/* Rank r gives r + 1 times one payload, so every rank can work out the sums by itself. */
static void fill_terms(const collective_t *collective) {
    unsigned char *sums = collective->sums, *incoming = collective->incoming;
    size_t size = collective->size;
    uint64_t ranks = (uint64_t)collective->ranks;
    mb_payload_fill(sums, size, mb_payload_key(collective->fillings, ROOT, 0));
    memcpy(collective->outgoing, sums, size);
    multiply(collective->outgoing, size, (uint64_t)collective->rank + 1);
    multiply(sums, size, ranks * (ranks + 1) / 2);
    for (size_t i = 0; i < size; i++) {
        incoming[i] = (unsigned char)~sums[i];
    }
}

static mb_status_t check_sums(const collective_t *collective, mb_error_t *error) {
    bool is_right = memcmp(collective->incoming, collective->sums, collective->size) == 0;
    return judge_data(collective, is_right, error);
}

static mb_status_t check_sums_on_root(const collective_t *collective, mb_error_t *error) {
    return collective->rank == ROOT ? check_sums(collective, error) : MB_OK;
}

/*
 * A barrier moves no data, so one more is made, for which one rank is late on purpose. It must not
 * hear meanwhile that another rank has left. This needs no common clock.
 */
static mb_status_t check_barrier(const collective_t *collective, mb_error_t *error) {
    MPI_Comm control = mb_control_comm();
    int late = (int)(collective->fillings % (uint64_t)collective->ranks), has_left = 0;
    if (collective->rank != late) {
        MPI_Send(NULL, 0, MPI_CHAR, late, ENTERING_TAG, control);
        collective_call(collective);
        MPI_Send(NULL, 0, MPI_CHAR, late, LEFT_TAG, control);
        return MB_OK;
    }
    for (int i = 1; i < collective->ranks; i++) {
        MPI_Recv(NULL, 0, MPI_CHAR, MPI_ANY_SOURCE, ENTERING_TAG, control, MPI_STATUS_IGNORE);
    }
    for (double until = MPI_Wtime() + LATENESS_SECONDS; !has_left && MPI_Wtime() < until;) {
        MPI_Iprobe(MPI_ANY_SOURCE, LEFT_TAG, control, &has_left, MPI_STATUS_IGNORE);
    }
    collective_call(collective);
    for (int i = 1; i < collective->ranks; i++) {
        MPI_Recv(NULL, 0, MPI_CHAR, MPI_ANY_SOURCE, LEFT_TAG, control, MPI_STATUS_IGNORE);
    }
    return has_left ? MB_FAIL(error, MB_FAILED,
                              "a rank left the barrier before rank %d had entered", late)
                    : MB_OK;
}

static const pattern_t synchronising = {NO_BLOCK, NO_BLOCK, .check = check_barrier};
static const pattern_t broadcasting = {ONE_BLOCK, ONE_BLOCK, find_broadcast_key, fill_copies,
                                       check_broadcast};
static const pattern_t gathering = {ONE_BLOCK, BLOCK_PER_RANK, find_gathered_key, fill_copies,
                                    check_copies};
static const pattern_t transposing = {BLOCK_PER_RANK, BLOCK_PER_RANK, find_transposed_key,
                                      fill_copies, check_copies};
static const pattern_t trading_in_ring = {BLOCK_PER_NEIGHBOUR, BLOCK_PER_NEIGHBOUR,
                                          find_neighbour_key, fill_copies, check_neighbours};
static const pattern_t summing_for_all = {ONE_BLOCK, ONE_BLOCK, .fill = fill_terms,
                                          .check = check_sums};
static const pattern_t summing_for_root = {ONE_BLOCK, ONE_BLOCK, .fill = fill_terms,
                                           .check = check_sums_on_root};

static void call_barrier(const collective_t *collective) {
    MPI_Barrier(collective->comm);
}

static void call_ibarrier(const collective_t *collective) {
    MPI_Request request;
    MPI_Ibarrier(collective->comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void call_bcast(const collective_t *collective) {
    MPI_Bcast(collective->rank == ROOT ? collective->outgoing : collective->incoming,
              (int)collective->size, MPI_BYTE, ROOT, collective->comm);
}

static void call_ibcast(const collective_t *collective) {
    MPI_Request request;
    MPI_Ibcast(collective->rank == ROOT ? collective->outgoing : collective->incoming,
               (int)collective->size, MPI_BYTE, ROOT, collective->comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void call_reduce(const collective_t *collective) {
    MPI_Reduce(collective->outgoing, collective->incoming, count_terms(collective->size),
               choose_term_type(collective->size), MPI_SUM, ROOT, collective->comm);
}

static void call_allreduce(const collective_t *collective) {
    MPI_Allreduce(collective->outgoing, collective->incoming, count_terms(collective->size),
                  choose_term_type(collective->size), MPI_SUM, collective->comm);
}

static void call_iallreduce(const collective_t *collective) {
    MPI_Request request;
    MPI_Iallreduce(collective->outgoing, collective->incoming, count_terms(collective->size),
                   choose_term_type(collective->size), MPI_SUM, collective->comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void call_allgather(const collective_t *collective) {
    int size = (int)collective->size;
    MPI_Allgather(collective->outgoing, size, MPI_BYTE, collective->incoming, size, MPI_BYTE,
                  collective->comm);
}

static void call_alltoall(const collective_t *collective) {
    int size = (int)collective->size;
    MPI_Alltoall(collective->outgoing, size, MPI_BYTE, collective->incoming, size, MPI_BYTE,
                 collective->comm);
}

static void call_ialltoall(const collective_t *collective) {
    int size = (int)collective->size;
    MPI_Request request;
    MPI_Ialltoall(collective->outgoing, size, MPI_BYTE, collective->incoming, size, MPI_BYTE,
                  collective->comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void call_neighbor_alltoall(const collective_t *collective) {
    int size = (int)collective->size;
    MPI_Neighbor_alltoall(collective->outgoing, size, MPI_BYTE, collective->incoming, size,
                          MPI_BYTE, collective->comm);
}

/* An option's choices must be an array of their own, so one list makes both tables. */
#define EACH_OPERATION(OPERATION)                                                                  \
    OPERATION(barrier, synchronising)                                                              \
    OPERATION(bcast, broadcasting)                                                                 \
    OPERATION(allreduce, summing_for_all)                                                          \
    OPERATION(alltoall, transposing)                                                               \
    OPERATION(reduce, summing_for_root)                                                            \
    OPERATION(allgather, gathering)                                                                \
    OPERATION(iallreduce, summing_for_all)                                                         \
    OPERATION(ibcast, broadcasting)                                                                \
    OPERATION(ialltoall, transposing)                                                              \
    OPERATION(ibarrier, synchronising)                                                             \
    OPERATION(neighbor_alltoall, trading_in_ring)
#define AS_NAME(name, pattern) #name,
#define AS_ROW(name, pattern) {&(pattern), call_##name},

const char *const operation_names[] = {EACH_OPERATION(AS_NAME) NULL};
static const operation_t operations[] = {EACH_OPERATION(AS_ROW)};

static const pattern_t *find_pattern(const collective_t *collective) {
    return operations[collective->operation].pattern;
}

bool operation_moves_data(int operation) {
    return operations[operation].pattern->incoming != NO_BLOCK;
}

static size_t count_bytes_in(const collective_t *collective, blocks_t blocks) {
    return (size_t)count_blocks(collective, blocks) * collective->size;
}

uint64_t collective_count_bytes(const collective_t *collective) {
    const pattern_t *pattern = find_pattern(collective);
    return count_bytes_in(collective, pattern->outgoing) +
           count_bytes_in(collective, pattern->incoming) + collective->size;
}

static bool needs_ring(const collective_t *collective) {
    return find_pattern(collective)->incoming == BLOCK_PER_NEIGHBOUR;
}

/* Ranks keep their numbers. A topology does not inherit hints, so they are handed on. */
static MPI_Comm new_ring(MPI_Comm comm, int ranks) {
    const int periodic = 1, may_reorder = 0;
    MPI_Comm ring;
    MPI_Info hints;
    MPI_Cart_create(comm, 1, &ranks, &periodic, may_reorder, &ring);
    MPI_Comm_get_info(comm, &hints);
    MPI_Comm_set_info(ring, hints);
    MPI_Info_free(&hints);
    return ring;
}

mb_status_t collective_open(collective_t *collective, MPI_Comm comm, mb_error_t *error) {
    const pattern_t *pattern = find_pattern(collective);
    collective->comm = needs_ring(collective) ? new_ring(comm, collective->ranks) : comm;
    collective->outgoing = mb_osu_allocate_pages(count_bytes_in(collective, pattern->outgoing));
    collective->incoming = mb_osu_allocate_pages(count_bytes_in(collective, pattern->incoming));
    collective->sums = mb_osu_allocate_pages(collective->size);
    bool allocated = collective->outgoing && collective->incoming && collective->sums;
    return allocated ? MB_OK : MB_FAIL(error, MB_UNSUPPORTED, "out of memory");
}

void collective_close(collective_t *collective) {
    if (needs_ring(collective)) {
        MPI_Comm_free(&collective->comm);
    }
    free(collective->outgoing);
    free(collective->incoming);
    free(collective->sums);
}

void collective_fill(collective_t *collective) {
    const pattern_t *pattern = find_pattern(collective);
    collective->fillings++;
    if (pattern->fill != NULL) {
        pattern->fill(collective);
    }
}

void collective_call(const collective_t *collective) {
    operations[collective->operation].call(collective);
}

mb_status_t collective_check(const collective_t *collective, mb_error_t *error) {
    return find_pattern(collective)->check(collective, error);
}
