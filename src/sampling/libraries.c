#include "sampling/libraries.h"

#include <elf.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "match/map.h"
#include "probe/callers.h"

enum { MOST_LIBRARIES = 2048, NOTE_ALIGNMENT = 4 };

/* Entries are only ever added, so a reader needs no lock. */
static mb_library_t libraries[MOST_LIBRARIES];
static atomic_size_t library_count;

static size_t pad(size_t size) {
    return (size + NOTE_ALIGNMENT - 1) / NOTE_ALIGNMENT * NOTE_ALIGNMENT;
}

/* Zero where these notes have none. */
static uint64_t hash_build_id(const unsigned char *notes, size_t size) {
    ElfW(Nhdr) note;
    for (size_t at = 0; at + sizeof note <= size; at += pad(note.n_descsz)) {
        memcpy(&note, notes + at, sizeof note);
        at += sizeof note + pad(note.n_namesz);
        if (note.n_type == NT_GNU_BUILD_ID && at + note.n_descsz <= size) {
            return mb_key_of_bytes(notes + at, note.n_descsz);
        }
    }
    return 0;
}

static uint64_t hash_size_and_date(const char *path) {
    struct stat status = {0};
    stat(path, &status);
    return mb_key_with((uint64_t)status.st_size, (uint64_t)status.st_mtime);
}

static int add_if_new(struct dl_phdr_info *loaded, size_t size, void *unused) {
    (void)size, (void)unused;
    uintptr_t start = UINTPTR_MAX, end = 0;
    uint64_t build = 0;
    for (const ElfW(Phdr) *part = loaded->dlpi_phdr; part < loaded->dlpi_phdr + loaded->dlpi_phnum;
         part++) {
        uintptr_t address = loaded->dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_LOAD && (part->p_flags & PF_X)) {
            start = address < start ? address : start;
            end = address + part->p_memsz;
        } else if (part->p_type == PT_NOTE && build == 0) {
            /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers */
            build = hash_build_id((const unsigned char *)address, part->p_memsz);
        }
    }
    const mb_library_t *known = mb_libraries_find(start);
    bool is_known = known != NULL && known->end == end && (build == 0 || known->build == build);
    if (is_known || end == 0 || library_count == MOST_LIBRARIES) {
        return 0;
    }
    const char *name = loaded->dlpi_name[0] == '\0' ? "/proc/self/exe" : loaded->dlpi_name;
    char *path = realpath(name, NULL);
    path = path != NULL ? path : strdup(name);
    if (path != NULL) {
        libraries[library_count] = (mb_library_t){
            loaded->dlpi_addr, start, end, build != 0 ? build : hash_size_and_date(path), path};
        library_count++;
    }
    return 0;
}

void mb_libraries_update(void) {
    dl_iterate_phdr(add_if_new, NULL);
}

/* The newest first, because it may lie where an unloaded one did. */
mb_library_t *mb_libraries_find(uintptr_t address) {
    for (size_t i = library_count; i > 0; i--) {
        if (libraries[i - 1].start <= address && address < libraries[i - 1].end) {
            return &libraries[i - 1];
        }
    }
    return NULL;
}

/* Arm's kernels give a part number in place of a name. */
static void describe_processor(FILE *file) {
    FILE *info = fopen("/proc/cpuinfo", "re");
    char line[256], model[sizeof line];
    while (info != NULL && fgets(line, sizeof line, info) != NULL) {
        if (sscanf(line, "model name : %[^\n]", model) == 1 ||
            sscanf(line, "CPU part : %[^\n]", model) == 1) {
            fprintf(file, "processor %s\n", model);
            break;
        }
    }
    if (info != NULL) {
        fclose(info);
    }
}

bool mb_has_slingshot_card(void) {
    return access("/dev/cxi0", F_OK) == 0;
}

char *mb_libraries_describe_stack(void) {
    mb_libraries_update();
    char *text = NULL;
    size_t length;
    FILE *file = open_memstream(&text, &length);
    if (file == NULL) {
        return NULL;
    }
    describe_processor(file);
    if (mb_has_slingshot_card()) {
        fputs("card Slingshot\n", file);
    }
    for (size_t i = 0; i < library_count; i++) {
        if (mb_find_file_role(libraries[i].path) == MB_FILE_OF_MPI) {
            fprintf(file, "library %016" PRIx64 " %s\n", libraries[i].build, libraries[i].path);
        }
    }
    fclose(file);
    return text;
}
