#include "probe/pmpi/sites.h"

#include <execinfo.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "match/map.h"
#include "probe/callers.h"

enum { IN_LIBRARY = 0 }; /* in place of a site's number */

static struct {
    mb_map_t *by_address;
    uint16_t numbers[UINT16_MAX], count; /* the map points into these; each holds its own index */
    mb_random_t random;
    char program[PATH_MAX];
} sites;

bool mb_sites_start(void) {
    (void)!readlink("/proc/self/exe", sites.program, sizeof sites.program - 1);
    sites.by_address = mb_map_create();
    return sites.by_address != NULL;
}

static uint16_t add_site(const void *address) {
    mb_caller_t caller;
    if (sites.count + 1 == UINT16_MAX || !mb_find_caller(address, &caller)) {
        return IN_LIBRARY;
    }
    static char name[2 * PATH_MAX];
    snprintf(name, sizeof name, "%s+%#zx", caller.is_main_program ? sites.program : caller.file,
             caller.offset);
    mb_calls_add_site(name);
    sites.count++;
    sites.numbers[sites.count] = sites.count;
    return sites.count;
}

static uint16_t number_site(const void *address) {
    const uint16_t *known = mb_map_find(sites.by_address, (uintptr_t)address);
    if (known != NULL) {
        return *known;
    }
    uint16_t number = add_site(address);
    mb_map_add(sites.by_address, (uintptr_t)address, &sites.numbers[number]);
    return number;
}

static uint16_t look_behind_binding(void) {
    void *frames[MB_MOST_FRAMES];
    int count = backtrace(frames, MB_MOST_FRAMES);
    uint16_t number = IN_LIBRARY;
    for (int i = 0; i < count && number == IN_LIBRARY; i++) {
        number = number_site(frames[i]);
    }
    return number;
}

/* Walking the stack takes microseconds, so it is done only for a random sample of the calls. */
void mb_sites_mark(mb_call_t *call) {
    call->site = number_site(mb_pmpi_call.return_address);
    if (call->site == IN_LIBRARY && mb_random_below(&sites.random, MB_SITE_SAMPLING_PERIOD) == 0) {
        call->site = look_behind_binding();
        call->flags |= MB_CALL_SITE_DRAWN;
    }
}
