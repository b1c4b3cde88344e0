/*
 * The exchanges with one request for each neighbour. A face is all that passes between two
 * neighbours in one direction, and each thread's message is a partition of it.
 */
#ifndef MB_HALO_FACES_H
#define MB_HALO_FACES_H

#include "halo/team.h"

/* Lays the team's payloads out face by face, and makes a request for each. */
void mb_faces_open(mb_team_t *team, mb_exchange_t exchange);
/* Of finepoints: "rma", "sends", or "mixed" where the faces differ. */
const char *mb_faces_name_transport(const mb_team_t *team);
void mb_faces_close(mb_team_t *team);

#endif
