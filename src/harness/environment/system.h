/* What maintenance changes beneath an MPI: the kernel, the OS, and the cards' drivers and firmware.
 */
#ifndef MB_HARNESS_SYSTEM_H
#define MB_HARNESS_SYSTEM_H

#include <jansson.h>
#include <stdbool.h>

/* Adds "kernel", "os" and "network_cards". A card can be slow to answer, so few ranks should ask.
 */
void mb_system_describe(json_t *rank, bool asks_cards);

bool mb_system_has_active_rdma_port(void);

#endif
