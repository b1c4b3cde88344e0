/* Batches of particles between neighbours, with no wildcard, and the end of a step. */
#include <math.h>
#include <stdlib.h>

#include "particles/particles.h"

enum { SENT, RECEIVED };

typedef struct {
    mb_particles_t open[MB_WALLS];
    mb_parcels_t sent;
    double seconds_sending;
    char apart[MB_CACHE_LINE];
} outbox_t;

struct mb_mail {
    MPI_Comm comm;
    int threads;
    size_t batch;
    int neighbours[MB_WALLS];
    outbox_t *outboxes;
    int slots; /* one for each tag, and the census's after them */
    mb_particle_t *inboxes;
    MPI_Request *requests;
    MPI_Status *statuses;
    int *finished;
    int64_t received;
    int64_t census[2];       /* batches of all ranks in this step */
    int64_t received_before; /* by the census before, or -1 */
};

static void post_receive(mb_mail_t *mail, int tag) {
    int source = mail->neighbours[tag % MB_WALLS ^ 1];
    mail->requests[tag] = MPI_REQUEST_NULL;
    if (source >= 0) {
        MPI_Irecv(mail->inboxes + (size_t)tag * mail->batch,
                  (int)(mail->batch * sizeof(mb_particle_t)), MPI_BYTE, source, tag, mail->comm,
                  &mail->requests[tag]);
    }
}

mb_mail_t *mb_mail_open(const mb_block_t *block, MPI_Comm comm, int threads, size_t batch) {
    mb_mail_t *mail = mb_app_allocate(1, sizeof *mail);
    size_t slots = (size_t)threads * MB_WALLS;
    *mail = (mb_mail_t){
        .comm = comm,
        .threads = threads,
        .batch = batch,
        .outboxes = mb_app_allocate((size_t)threads, sizeof(outbox_t)),
        .slots = (int)slots,
        .inboxes = mb_app_allocate(slots * batch, sizeof(mb_particle_t)),
        .requests = mb_app_allocate(slots + 1, sizeof(MPI_Request)),
        .statuses = mb_app_allocate(slots + 1, sizeof(MPI_Status)),
        .finished = mb_app_allocate(slots + 1, sizeof(int)),
        .received_before = -1,
    };
    for (int wall = 0; wall < MB_WALLS; wall++) {
        mail->neighbours[wall] = mb_find_rank_behind(block, wall);
    }
    for (int tag = 0; tag < mail->slots; tag++) {
        post_receive(mail, tag);
    }
    mail->requests[slots] = MPI_REQUEST_NULL;
    return mail;
}

void mb_mail_close(mb_mail_t *mail) {
    for (int tag = 0; tag < mail->slots; tag++) {
        if (mail->requests[tag] != MPI_REQUEST_NULL) {
            MPI_Cancel(&mail->requests[tag]);
            MPI_Wait(&mail->requests[tag], MPI_STATUS_IGNORE);
        }
    }
    for (int thread = 0; thread < mail->threads; thread++) {
        free(mail->outboxes[thread].sent.items);
    }
    free(mail->outboxes);
    free(mail->inboxes);
    free(mail->requests);
    free(mail->statuses);
    free(mail->finished);
    free(mail);
}

static void send_batch(mb_mail_t *mail, int thread, int wall) {
    outbox_t *outbox = &mail->outboxes[thread];
    double started = MPI_Wtime();
    mb_parcels_send(&outbox->sent, &outbox->open[wall], mail->neighbours[wall],
                    thread * MB_WALLS + wall, mail->comm);
    outbox->seconds_sending += MPI_Wtime() - started;
}

void mb_mail_post(mb_mail_t *mail, int thread, int wall, const mb_particle_t *particle) {
    mb_particles_t *batch = &mail->outboxes[thread].open[wall];
    mb_particles_add(batch, particle, 1);
    if (batch->count == mail->batch) {
        send_batch(mail, thread, wall);
    }
}

void mb_mail_flush(mb_mail_t *mail, int thread) {
    for (int wall = 0; wall < MB_WALLS; wall++) {
        if (mail->outboxes[thread].open[wall].count > 0) {
            send_batch(mail, thread, wall);
        }
    }
}

static void start_census(mb_mail_t *mail) {
    mail->census[SENT] = 0;
    mail->census[RECEIVED] = mail->received;
    for (int thread = 0; thread < mail->threads; thread++) {
        mail->census[SENT] += (int64_t)mail->outboxes[thread].sent.count;
    }
    MPI_Iallreduce(MPI_IN_PLACE, mail->census, 2, MPI_INT64_T, MPI_SUM, mb_control_comm(),
                   &mail->requests[mail->slots]);
}

/* One census can balance by chance, as ranks count at different times. Two in a row cannot. */
static bool has_step_ended(mb_mail_t *mail) {
    bool has_ended = mail->received_before == mail->census[SENT];
    mail->received_before = has_ended ? -1 : mail->census[RECEIVED];
    return has_ended;
}

/* Returns the time that the dearest thread spent in its sends. */
static double finish_step(mb_mail_t *mail) {
    double sending = 0;
    for (outbox_t *outbox = mail->outboxes; outbox < mail->outboxes + mail->threads; outbox++) {
        mb_parcels_finish(&outbox->sent);
        sending = fmax(sending, outbox->seconds_sending);
        outbox->seconds_sending = 0;
    }
    mail->received = 0;
    return sending;
}

static void take_batch(mb_mail_t *mail, int tag, const MPI_Status *status,
                       mb_particles_t *arrivals) {
    mb_parcel_unpack(mail->inboxes + (size_t)tag * mail->batch, status, arrivals);
    mail->received++;
    post_receive(mail, tag);
}

bool mb_mail_receive(mb_mail_t *mail, mb_particles_t *arrivals, mb_clock_t *clock) {
    double started = MPI_Wtime();
    bool has_ended = false;
    while (arrivals->count == 0 && !has_ended) {
        if (mail->requests[mail->slots] == MPI_REQUEST_NULL) {
            start_census(mail);
        }
        int count;
        MPI_Waitsome(mail->slots + 1, mail->requests, &count, mail->finished, mail->statuses);
        for (int i = 0; i < count; i++) {
            if (mail->finished[i] == mail->slots) {
                has_ended = has_step_ended(mail);
            } else {
                take_batch(mail, mail->finished[i], &mail->statuses[i], arrivals);
            }
        }
    }
    clock->communication += has_ended ? finish_step(mail) : 0;
    clock->communication += MPI_Wtime() - started;
    return !has_ended;
}
