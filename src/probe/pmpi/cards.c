#include "probe/pmpi/cards.h"

#include <stdlib.h>
#include <string.h>

#include "probe/pmpi/pmpi.h"

enum { MOST_CARDS = 16, PATH_SIZE = 128, LINE_SIZE = 64 };

static mb_card_record_t *records[MOST_CARDS];

/* The driver's telem_sysfs_item_retrieve writes a value, an @ and the time. */
static uint64_t read_counter(int card, int counter) {
    static const char *const names[MB_CARD_COUNTERS] = MB_CARD_COUNTER_NAMES;
    char path[PATH_SIZE], line[LINE_SIZE] = "", *end;
    snprintf(path, sizeof path, "/sys/class/cxi/cxi%d/device/telemetry/%s", card, names[counter]);
    FILE *file = fopen(path, "re");
    if (file != NULL) {
        (void)!fgets(line, sizeof line, file);
        fclose(file);
    }
    uint64_t value = strtoull(line, &end, 10);
    return end != line && *end == '@' ? value : UINT64_MAX;
}

static void read_counters(int card, uint64_t *values) {
    for (int counter = 0; counter < MB_CARD_COUNTERS; counter++) {
        values[counter] = read_counter(card, counter);
    }
}

void mb_cards_read_at_start(void) {
    static mb_times_writer_t writer;
    for (int card = 0; card < MOST_CARDS; card++) {
        if (read_counter(card, 0) != UINT64_MAX) {
            mb_card_record_t *record = records[card] = mb_times_add(&writer, MB_RECORD_CARD);
            record->card = (uint64_t)card;
            memset(record->at_end, UINT8_MAX, sizeof record->at_end);
            read_counters(card, record->at_start);
        }
    }
}

void mb_cards_read_at_end(void) {
    for (int card = 0; card < MOST_CARDS; card++) {
        if (records[card] != NULL) {
            read_counters(card, records[card]->at_end);
        }
    }
}
