#include "halo/team.h"

#include <omp.h>
#include <stdlib.h>

#include "matchbench/benchmark.h"

bool mb_team_init(mb_team_t *team, bool sends, int threads, uint32_t capacity, size_t size) {
    size_t slots = (size_t)capacity + 1; /* never zero, which may allocate nothing */
    *team = (mb_team_t){
        .sends = sends,
        .threads = threads,
        .size = size,
        .transfers = calloc(slots, sizeof(mb_transfer_t)),
        .payloads = malloc(capacity * size + 1),
        .requests = calloc(slots, sizeof(MPI_Request)),
        .statuses = calloc(slots, sizeof(MPI_Status)),
        .order = calloc(slots, sizeof(uint32_t)),
        .first_of = calloc((size_t)threads, sizeof(uint32_t)),
        .next_position = calloc(slots, sizeof(uint32_t)),
        .turns = calloc((size_t)threads, sizeof(sem_t)),
    };
    for (int thread = 0; team->turns != NULL && thread < threads; thread++) {
        sem_init(&team->turns[thread], 0, 0);
    }
    return team->transfers && team->payloads && team->requests && team->statuses && team->order &&
           team->first_of && team->next_position && team->turns;
}

void mb_team_release(mb_team_t *team) {
    for (int thread = 0; team->turns != NULL && thread < team->threads; thread++) {
        sem_destroy(&team->turns[thread]);
    }
    free(team->transfers);
    free(team->payloads);
    free(team->requests);
    free(team->statuses);
    free(team->order);
    free(team->first_of);
    free(team->next_position);
    free(team->turns);
}

static int thread_at(const mb_team_t *team, uint32_t position) {
    return team->transfers[team->order[position]].thread;
}

void mb_team_assign(mb_team_t *team) {
    for (int thread = 0; thread < team->threads; thread++) {
        team->first_of[thread] = team->count;
    }
    for (uint32_t position = team->count; position-- > 0;) {
        uint32_t *first = &team->first_of[thread_at(team, position)];
        team->next_position[position] = *first;
        *first = position;
    }
}

static void start_transfer(mb_team_t *team, uint32_t index) {
    const mb_transfer_t *transfer = &team->transfers[index];
    if (team->partitioned != NULL) {
        team->partitioned->pready(transfer->partition, team->requests[transfer->request]);
    } else if (team->face_count > 0) {
        return; /* a persistent send has to wait for all threads */
    } else if (team->sends) {
        MPI_Isend(mb_team_payload(team, index), (int)team->size, MPI_BYTE, transfer->peer,
                  transfer->tag, transfer->comm, &team->requests[index]);
    } else {
        MPI_Irecv(mb_team_payload(team, index), (int)team->size, MPI_BYTE, transfer->peer,
                  transfer->tag, transfer->comm, &team->requests[index]);
    }
}

/* Waiting threads sleep, because thousands that spun would starve the one whose turn it is. */
static void start_in_turn(mb_team_t *team, uint32_t position) {
    while (position > 0 && sem_wait(&team->turns[thread_at(team, position)]) != 0) {
    }
    start_transfer(team, team->order[position]);
    mb_note_progress();
    if (position + 1 < team->count) {
        sem_post(&team->turns[thread_at(team, position + 1)]);
    }
}

static void run_threads(mb_team_t *team, bool in_turn) {
#pragma omp parallel num_threads(team->threads)
    for (uint32_t position = team->first_of[omp_get_thread_num()]; position < team->count;
         position = team->next_position[position]) {
        if (in_turn) {
            start_in_turn(team, position);
        } else {
            start_transfer(team, team->order[position]);
        }
    }
}

void mb_team_start(mb_team_t *team, bool in_turn) {
    bool has_faces = team->face_count > 0;
    bool starts_last = team->sends && team->partitioned == NULL;
    if (has_faces && !starts_last) {
        MPI_Startall(team->face_count, team->requests);
    }
    if (team->count > 0 && (team->sends || !has_faces)) {
        run_threads(team, in_turn);
    }
    if (has_faces && starts_last) {
        MPI_Startall(team->face_count, team->requests);
    }
}

void mb_team_wait(mb_team_t *team) {
    MPI_Waitall(mb_team_count_requests(team), team->requests, team->statuses);
}
