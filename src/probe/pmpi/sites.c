/*
 * Walking the stack takes microseconds, so it is done once for each return address. Most wrappers'
 * frames have the same size in every call, so later calls step over them to the next return
 * address.
 */
#include "probe/pmpi/sites.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <unwind.h>

#include "probe/callers.h"
#include "probe/pmpi/python.h"

enum { SHORT_STEP_WORDS = 32 };

typedef struct {
    uintptr_t addresses[MB_MOST_FRAMES];
    uintptr_t bottoms[MB_MOST_FRAMES]; /* each frame's stack pointer at its call */
    int count;
} frames_t;

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *argument) {
    frames_t *frames = argument;
    frames->addresses[frames->count] = _Unwind_GetIP(context);
    frames->bottoms[frames->count] = _Unwind_GetCFA(context);
    return ++frames->count < MB_MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* Gives the position of the frame with that return address, or else the number of frames. */
static int unwind_to(uintptr_t address, frames_t *frames) {
    _Unwind_Backtrace(note_frame, frames);
    int position = 0;
    while (position < frames->count && frames->addresses[position] != address) {
        position++;
    }
    return position;
}

static mb_library_t *find_library(uintptr_t address) {
    if (mb_libraries_find(address) == NULL) {
        mb_pmpi_lock();
        mb_libraries_update();
        mb_pmpi_unlock();
    }
    return mb_libraries_find(address);
}

static mb_file_role_t find_role(uintptr_t address) {
    const mb_library_t *library = find_library(address);
    return library == NULL ? MB_FILE_OF_PROGRAM : mb_find_file_role(library->path);
}

/* Another tool's MPI_Send, or its mpi_send_ for Fortran. */
static bool is_named_like(uintptr_t address, mb_function_id_t function) {
    Dl_info found;
    const char *name = mb_functions[function].name;
    size_t length = strlen(name);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the unwinder gives addresses as numbers */
    return dladdr((void *)(address - 1), &found) && found.dli_sname != NULL &&
           strncasecmp(found.dli_sname, name, length) == 0 &&
           strspn(found.dli_sname + length, "_") == strlen(found.dli_sname + length);
}

/* A tool's helper is known by the wrapper further out. A callback's search ends at its own call. */
static bool is_wrapper(const frames_t *frames, int position, mb_function_id_t function) {
    if (find_role(frames->addresses[position]) != MB_FILE_OF_PROGRAM) {
        return true;
    }
    for (int i = position;
         i < frames->count && find_role(frames->addresses[i]) != MB_FILE_OF_RECORDER; i++) {
        if (is_named_like(frames->addresses[i], function)) {
            return true;
        }
    }
    return false;
}

/* On recent Arm processors, a return address on the stack may have a signature in its top bits. */
static uintptr_t read_return_address(const uintptr_t *slot) {
#if defined(__aarch64__)
    register uintptr_t address __asm__("x30") = *slot;
    __asm__("hint #7" : "+r"(address)); /* XPACLRI, which older processors skip */
    return address;
#else
    return *slot;
#endif
}

/* Zero where this processor keeps return addresses in another way. */
static size_t measure_frame(const frames_t *frames, int position, mb_return_t from) {
    if (position + 1 >= frames->count || read_return_address(from.slot) != from.address ||
        frames->bottoms[position + 1] <= (uintptr_t)from.slot) {
        return 0;
    }
    size_t words = (frames->bottoms[position + 1] - (uintptr_t)from.slot) / sizeof(uintptr_t) - 1;
    while (words > 0 && read_return_address(from.slot + words) != frames->addresses[position + 1]) {
        words--;
    }
    return words;
}

static void give_record(mb_thread_t *thread, mb_site_t *site, uint64_t file, uint64_t offset) {
    static _Atomic uint32_t numbers;
    mb_site_record_t *record = mb_times_add(&thread->writer, MB_RECORD_SITE);
    *record = (mb_site_record_t){.file = file, .offset = offset, .number = ++numbers};
    snprintf(record->function, sizeof record->function, "%s", mb_functions[site->function].name);
    site->record = record;
}

static void make_origin(mb_thread_t *thread, mb_site_t *site) {
    mb_library_t *library = find_library(site->address);
    if (library == NULL) {
        give_record(thread, site, 0, 0);
        return;
    }
    mb_times_name_library(&thread->writer, library, true);
    site->path = library->path;
    /* One byte back lies inside the call, whereas the return address may be on the next line. */
    give_record(thread, site, library->build, site->address - library->base - 1);
}

static mb_site_t *add_site(mb_thread_t *thread, mb_function_id_t function, uintptr_t address) {
    mb_site_t *site = mb_pmpi_allocate(sizeof *site);
    *site = (mb_site_t){address, function, .is_advance = mb_functions[function].manner != MB_POLLS};
    mb_map_add(thread->sites, mb_key_with(address, function), site);
    return site;
}

/* Gives NULL if `is_guess`, and that address is not really one of this thread's callers. */
static mb_site_t *learn(mb_thread_t *thread, mb_function_id_t function, mb_return_t from,
                        bool is_guess) {
    frames_t frames = {0};
    int position = unwind_to(from.address, &frames);
    if (position == frames.count && is_guess) {
        return NULL;
    }
    mb_site_t *site = add_site(thread, function, from.address);
    site->role = (int)find_role(from.address);
    if (position < frames.count && is_wrapper(&frames, position, function)) {
        site->frame_words = measure_frame(&frames, position, from);
    } else if (site->role == MB_FILE_OF_PROGRAM) {
        make_origin(thread, site);
    }
    return site;
}

static mb_site_t *find(mb_thread_t *thread, mb_function_id_t function, uintptr_t address) {
    mb_site_t **recent = mb_sites_find_recent(thread, address);
    if (*recent == NULL || (*recent)->address != address || (*recent)->function != function) {
        *recent = mb_map_find(thread->sites, mb_key_with(address, function));
    }
    return *recent;
}

mb_site_t *mb_sites_find_caller(mb_thread_t *thread, mb_function_id_t function, mb_return_t from) {
    mb_site_t *site = find(thread, function, from.address);
    return site != NULL ? site : learn(thread, function, from, false);
}

/* NULL where no Python code is running, as when the interpreter ends MPI on its way out. */
static mb_site_t *find_python_line(mb_thread_t *thread, mb_function_id_t function) {
    mb_python_place_t place;
    if (!mb_python_find_place(&place)) {
        return NULL;
    }
    uintptr_t key = mb_key_with((uintptr_t)place.code, (uint64_t)place.line);
    mb_site_t *site = find(thread, function, key);
    if (site == NULL) {
        site = add_site(thread, function, key);
        site->path = mb_pmpi_insist(mb_python_name_file(&place));
        uint64_t file = mb_key_of_bytes(site->path, strlen(site->path));
        mb_times_add_path(&thread->writer, file, site->path);
        give_record(thread, site, file, (uint64_t)place.line);
        site->record->language = MB_LANGUAGE_PYTHON;
    }
    return site;
}

/* The end of a stack that the program has made itself is not known, so only a short step is safe.
 */
static bool is_on_stack(const mb_thread_t *thread, const uintptr_t *slot, size_t words) {
    bool is_usual = (uintptr_t)slot >= thread->stack_bottom && (uintptr_t)slot < thread->stack_top;
    return is_usual ? (uintptr_t)(slot + words) < thread->stack_top : words <= SHORT_STEP_WORDS;
}

/* Moves `from` on to a wrapper's caller, if that lies `words` further up. */
static mb_site_t *try_step(mb_thread_t *thread, mb_function_id_t function, size_t words,
                           mb_return_t *from) {
    mb_return_t next = {read_return_address(from->slot + words), from->slot + words};
    mb_site_t *site = find(thread, function, next.address);
    site = site != NULL ? site : learn(thread, function, next, true);
    *from = site != NULL ? next : *from;
    return site;
}

/* A frame with an array of variable length has to be measured again. */
static mb_site_t *step_over(mb_thread_t *thread, mb_site_t *wrapper, mb_return_t *from) {
    mb_site_t *caller = is_on_stack(thread, from->slot, wrapper->frame_words)
                            ? try_step(thread, wrapper->function, wrapper->frame_words, from)
                            : NULL;
    if (caller != NULL) {
        return caller;
    }
    frames_t frames = {0};
    size_t words = wrapper->frame_words =
        measure_frame(&frames, unwind_to(from->address, &frames), *from);
    return words == 0 ? NULL : try_step(thread, wrapper->function, words, from);
}

mb_site_t *mb_sites_find_origin(mb_thread_t *thread, mb_site_t *caller, mb_return_t from) {
    mb_site_t *site = caller, *outer;
    bool is_fortran = false;
    for (; site->record == NULL; site = outer) {
        is_fortran |= site->role == MB_FILE_OF_FORTRAN_BINDING;
        outer = site->role == MB_FILE_OF_PYTHON_BINDING ? find_python_line(thread, site->function)
                                                        : NULL;
        if (outer == NULL && site->frame_words > 0) {
            outer = step_over(thread, site, &from);
        }
        if (outer == NULL) { /* the wrapper itself is as far as this leads */
            make_origin(thread, outer = site);
        }
    }
    if (is_fortran) {
        site->record->language = MB_LANGUAGE_FORTRAN;
    }
    return site;
}

uint16_t mb_sites_number_in_trace(mb_site_t *site) {
    static uint16_t numbers;
    if (site->trace_number == 0 && site->path != NULL && numbers < UINT16_MAX - 1) {
        static char name[2 * PATH_MAX];
        bool is_line = site->record->language == MB_LANGUAGE_PYTHON;
        snprintf(name, sizeof name, is_line ? "%s:%" PRIu64 : "%s+%#" PRIx64, site->path,
                 site->record->offset);
        mb_calls_add_site(name);
        site->trace_number = ++numbers;
    }
    return site->trace_number;
}
