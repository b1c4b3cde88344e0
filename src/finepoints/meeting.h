/*
 * Pairs up the ends. As in MPI, the nth send to a rank with some tag meets that rank's nth receive
 * for it, whether or not either is ever started. All of this needs the lock.
 */
#ifndef FP_MEETING_H
#define FP_MEETING_H

#include "finepoints/channel.h"

#pragma GCC visibility push(hidden)

/* Greets the peer, and meets it if it has already spoken. False where memory runs out. */
bool fp_meeting_enter(fp_channel_t *channel);
/* Takes the greetings that have come, and advances the channels that they are for. */
void fp_meeting_poll(fp_wire_t *wire);
/* Whether some receive cannot make its offer until a hello has been taken. */
bool fp_meeting_owes_offers(void);
/* The user has freed the request. */
void fp_meeting_dispose(fp_channel_t *channel);
/* Drops every end and greeting that still waits. */
void fp_meeting_clear(fp_wire_t *wire);

#pragma GCC visibility pop

#endif
