/* The preloaded library's side of connection.h. */
#ifndef MB_PROBE_PRELOAD_CONNECTING_H
#define MB_PROBE_PRELOAD_CONNECTING_H

#include <stdatomic.h>
#include <stddef.h>

#include "probe/preload/connection.h"

#define EXPORTED __attribute__((visibility("default")))

extern __attribute__((visibility("hidden"))) mb_connection_t mb_connection;
extern __attribute__((visibility("hidden"))) atomic_bool mb_is_connected;

/* Connects if that is still to do. Where no library has that function, it gives one that fails. */
mb_entry_point_t mb_connect_for(mb_function_id_t function, int name);

#endif
