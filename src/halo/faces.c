#include "halo/faces.h"

typedef struct {
    const mb_transfer_t *any;
    int request; /* its position among the team's */
    uint32_t first_slot, messages;
} face_t;

static void make_request(mb_team_t *team, const face_t *face, MPI_Request *request) {
    char *buffer = team->payloads + face->first_slot * team->size;
    int bytes = (int)(face->messages * team->size), peer = face->any->peer, tag = face->any->face;
    MPI_Comm comm = face->any->comm;
    if (team->partitioned == NULL && team->sends) {
        MPI_Send_init(buffer, bytes, MPI_BYTE, peer, tag, comm, request);
    } else if (team->partitioned == NULL) {
        MPI_Recv_init(buffer, bytes, MPI_BYTE, peer, tag, comm, request);
    } else if (team->sends) {
        team->partitioned->psend_init(buffer, (int)face->messages, (MPI_Count)team->size, MPI_BYTE,
                                      peer, tag, comm, MPI_INFO_NULL, request);
    } else { /* one thread waits for everything, so it has no use for partitions */
        team->partitioned->precv_init(buffer, 1, bytes, MPI_BYTE, peer, tag, comm, MPI_INFO_NULL,
                                      request);
    }
}

void mb_faces_open(mb_team_t *team, mb_exchange_t exchange) {
    face_t faces[MB_FACES] = {{0}};
    team->partitioned = exchange == MB_EXCHANGE_FINEPOINTS ? &mb_finepoints_calls
                        : exchange == MB_EXCHANGE_NATIVE   ? &mb_native_calls
                                                           : NULL;
    for (mb_transfer_t *each = team->transfers; each < team->transfers + team->count; each++) {
        faces[each->face].any = each;
        each->partition = (int)faces[each->face].messages++;
    }
    uint32_t slots = 0;
    for (face_t *face = faces; face < faces + MB_FACES; face++) {
        if (face->any != NULL) {
            face->first_slot = slots;
            slots += face->messages;
            face->request = team->face_count++;
            make_request(team, face, &team->requests[face->request]);
        }
    }
    for (mb_transfer_t *each = team->transfers; each < team->transfers + team->count; each++) {
        each->slot = faces[each->face].first_slot + (uint32_t)each->partition;
        each->request = faces[each->face].request;
    }
}

const char *mb_faces_name_transport(const mb_team_t *team) {
    int by_rma = 0;
    for (int face = 0; face < team->face_count; face++) {
        FP_Statistics statistics;
        FP_Get_statistics(team->requests[face], &statistics);
        by_rma += statistics.transport == FP_TRANSPORT_RMA;
    }
    return by_rma == 0 ? "sends" : by_rma == team->face_count ? "rma" : "mixed";
}

void mb_faces_close(mb_team_t *team) {
    while (team->face_count > 0) {
        MPI_Request_free(&team->requests[--team->face_count]);
    }
}
