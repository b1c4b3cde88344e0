/* The counters of this host's Slingshot cards, which count for all of its processes. */
#ifndef MB_PROBE_PMPI_CARDS_H
#define MB_PROBE_PMPI_CARDS_H

void mb_cards_read_at_start(void);
void mb_cards_read_at_end(void);

#endif
