#include "probe/pmpi/communicators.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORLD_KEY = 1, SELF_KEY = 2, SIDE_BIT = 1 };

static struct {
    mb_map_t *by_handle;
    mb_map_t *meetings; /* how often each set of members has made a communicator by itself */
    MPI_Group world;
    int world_rank;
    uint64_t without_identity;
    mb_communicator_t *spares;
    mb_times_writer_t writer;
} known;

/* A handle is an int or a pointer. */
static uint64_t make_key(MPI_Comm comm) {
    return (uintptr_t)comm;
}

static uint64_t make_group(uint64_t key, bool is_second_side) {
    return (key & ~(uint64_t)SIDE_BIT) | (is_second_side ? SIDE_BIT : 0);
}

static uint64_t choose_row_id(uint64_t group) {
    const uint64_t shared = (uint64_t)1 << MB_SHARED_ID_BIT;
    return group == 0 ? known.without_identity++ : shared | (group >> 1) % shared;
}

/* Under the lock. */
static void retire(mb_communicator_t *communicator) {
    if (communicator->row != NULL) {
        if (communicator->group != 0) {
            mb_calls_add((mb_call_t){.time_ns = mb_clock_read_monotonic(),
                                     .kind = MB_CALL_FREE_COMMUNICATOR,
                                     .comm = communicator->row_number});
        }
        mb_profile_release_row(communicator->row);
    }
    communicator->next_spare = known.spares;
    known.spares = communicator;
}

static mb_communicator_t *take_handle(MPI_Comm comm) {
    mb_communicator_t *taken = mb_map_take(known.by_handle, make_key(comm));
    if (taken != NULL) {
        taken->life++;
    }
    return taken;
}

static void start_record(mb_communicator_t *communicator) {
    if (communicator->record == NULL) {
        communicator->record = mb_times_add(&known.writer, MB_RECORD_GROUP);
    }
    const mb_site_t *site = mb_thread == NULL ? NULL : mb_thread->site;
    *communicator->record = (mb_group_record_t){
        communicator->group, (uint32_t)communicator->rank, (uint32_t)communicator->size,
        communicator->is_inter, site == NULL ? 0 : site->record->number};
}

/* The trace stops if it cannot follow a communicator, or the peers' messages would pile up. */
static mb_communicator_t *add(MPI_Comm comm, mb_communicator_t shape) {
    /* A free that MPI or another tool makes is not seen, and its handle can come back. */
    mb_communicator_t *stale = take_handle(comm);
    if (stale != NULL && --stale->users == 0) {
        retire(stale);
    }
    mb_communicator_t *added = known.spares ? known.spares : mb_pmpi_allocate(sizeof *added);
    known.spares = added->next_spare;
    mb_map_add(known.by_handle, make_key(comm), added);
    shape.life = added->life;
    shape.record = added->record;
    *added = shape;
    start_record(added);
    added->users = 1;
    added->children = 0;
    added->row = mb_profile_claim_row(choose_row_id(shape.group), (uint64_t)shape.size);
    if (added->row == NULL) {
        mb_calls_stop(MB_TRACE_CAPPED);
        return added;
    }
    added->row_number = (uint16_t)mb_profile_number_row(added->row);
    if (shape.group != 0) {
        mb_calls_add((mb_call_t){.time_ns = mb_thread == NULL ? 0 : mb_thread->traced.looked_ns,
                                 .kind = MB_CALL_NEW_COMMUNICATOR,
                                 .flags = shape.is_inter ? MB_CALL_INTER : 0,
                                 .comm = added->row_number,
                                 .own_rank = shape.rank,
                                 .group = shape.group});
    }
    return added;
}

static mb_communicator_t ask_shape(MPI_Comm comm, uint64_t group) {
    mb_communicator_t shape = {.group = group};
    int is_inter;
    PMPI_Comm_rank(comm, &shape.rank);
    PMPI_Comm_size(comm, &shape.size);
    PMPI_Comm_test_inter(comm, &is_inter);
    shape.is_inter = is_inter;
    shape.peers = shape.size;
    if (is_inter) {
        PMPI_Comm_remote_size(comm, &shape.peers);
    }
    return shape;
}

static void set_name(mb_communicator_t *communicator, const char *name) {
    if (communicator != NULL && communicator->row != NULL) {
        snprintf(communicator->row->name, sizeof communicator->row->name, "%s", name);
        snprintf(communicator->record->name, sizeof communicator->record->name, "%.31s", name);
    }
}

static mb_communicator_t *add_as_named(MPI_Comm comm, uint64_t group) {
    char name[MPI_MAX_OBJECT_NAME + 1] = "";
    int length;
    PMPI_Comm_get_name(comm, name, &length);
    mb_communicator_t *added = add(comm, ask_shape(comm, group));
    set_name(added, name);
    return added;
}

void mb_communicators_start(MPI_Group job) {
    known.by_handle = mb_pmpi_insist(mb_map_create());
    known.meetings = mb_pmpi_insist(mb_map_create());
    known.world = job;
    PMPI_Group_rank(job, &known.world_rank);
}

void mb_communicators_forget_job(void) {
    if (known.world != MPI_GROUP_NULL) {
        PMPI_Group_free(&known.world);
    }
}

void mb_communicators_add_world(void) {
    mb_pmpi_lock();
    add_as_named(MPI_COMM_WORLD, make_group(mb_key_with(WORLD_KEY, 0), false));
    mb_pmpi_unlock();
}

static int translate(MPI_Group group, int member) {
    int in_job = MPI_UNDEFINED;
    if (known.world != MPI_GROUP_NULL) {
        PMPI_Group_translate_ranks(group, 1, &member, known.world, &in_job);
    }
    return in_job;
}

int mb_communicators_find_in_job(MPI_Comm comm, int peer) {
    if (comm == MPI_COMM_WORLD) {
        return peer;
    }
    MPI_Group group;
    int is_inter;
    PMPI_Comm_test_inter(comm, &is_inter);
    (is_inter ? PMPI_Comm_remote_group : PMPI_Comm_group)(comm, &group);
    int in_job = translate(group, peer);
    PMPI_Group_free(&group);
    return in_job;
}

mb_communicator_t *mb_communicators_find(MPI_Comm comm) {
    mb_communicator_t *found = mb_map_find(known.by_handle, make_key(comm));
    if (found == NULL && comm == MPI_COMM_SELF) {
        uint64_t key = mb_key_with(SELF_KEY, (uint64_t)known.world_rank);
        return add_as_named(comm, make_group(key, false));
    }
    return found;
}

mb_communicator_t *mb_communicators_adopt(MPI_Comm comm) {
    mb_communicator_t *found = mb_communicators_find(comm);
    return found != NULL ? found : add_as_named(comm, 0);
}

/* The key of the parent's next child, or zero where the parent has no identity. */
static uint64_t count_child(mb_communicator_t *parent) {
    if (parent == NULL || parent->group == 0) {
        return 0;
    }
    return mb_key_with(make_group(parent->group, false), parent->children++);
}

/* It asks the library nothing about the copy, which may come from an unfinished MPI_Comm_idup. */
void mb_communicators_note_copy(MPI_Comm parent, MPI_Comm copy) {
    mb_pmpi_lock();
    mb_communicator_t *original = mb_communicators_find(parent);
    uint64_t key = count_child(original);
    if (key != 0) {
        mb_communicator_t shape = *original;
        shape.group = make_group(key, original->group & SIDE_BIT);
        add(copy, shape);
    }
    mb_pmpi_unlock();
}

/* Of the world ranks of a group's first members. Frees the group. */
static uint64_t hash_members(MPI_Group group, int most) {
    int size;
    uint64_t key = 0;
    PMPI_Group_size(group, &size);
    for (int member = 0; member < size && member < most; member++) {
        key = mb_key_with(key, (uint64_t)translate(group, member));
    }
    PMPI_Group_free(&group);
    return key;
}

/* The same on both sides of an intercommunicator, but for the side's bit. */
static uint64_t identify_members(MPI_Comm comm, int most) {
    MPI_Group group;
    int is_inter;
    PMPI_Comm_group(comm, &group);
    uint64_t local = hash_members(group, most), remote = local;
    PMPI_Comm_test_inter(comm, &is_inter);
    if (is_inter) {
        PMPI_Comm_remote_group(comm, &group);
        remote = hash_members(group, most);
    }
    return make_group(mb_mix64(local + remote), local > remote);
}

static void add_members(MPI_Comm comm, uint64_t key, uint64_t members) {
    key = mb_key_with(key, make_group(members, false));
    add(comm, ask_shape(comm, make_group(key, members & SIDE_BIT)));
}

/* The parts of one call have no member in common, so the first one tells them apart. */
void mb_communicators_note_part(MPI_Comm parent, MPI_Comm part) {
    uint64_t members = part == MPI_COMM_NULL ? 0 : identify_members(part, 1);
    mb_pmpi_lock();
    uint64_t key = count_child(mb_communicators_find(parent));
    if (key != 0 && part != MPI_COMM_NULL) {
        add_members(part, key, members);
    }
    mb_pmpi_unlock();
}

static uint64_t count_meeting(uint64_t key) {
    uint64_t *count = mb_map_find(known.meetings, key);
    if (count == NULL) {
        count = mb_pmpi_insist(calloc(1, sizeof *count));
        mb_map_add(known.meetings, key, count);
    }
    return mb_key_with(key, (*count)++);
}

void mb_communicators_note_meeting(MPI_Comm made, int tag) {
    if (made == MPI_COMM_NULL) {
        return;
    }
    uint64_t members = identify_members(made, INT32_MAX);
    mb_pmpi_lock();
    add_members(made, count_meeting(mb_key_with(make_group(members, false), (uint64_t)tag)),
                members);
    mb_pmpi_unlock();
}

void mb_communicators_note_name(MPI_Comm comm, const char *name) {
    mb_pmpi_lock();
    set_name(mb_communicators_find(comm), name);
    mb_pmpi_unlock();
}

mb_communicator_t *mb_communicators_begin_free(const MPI_Comm *comm) {
    if (comm == NULL || *comm == MPI_COMM_WORLD || *comm == MPI_COMM_SELF) {
        return NULL;
    }
    mb_pmpi_lock();
    mb_communicator_t *taken = take_handle(*comm);
    mb_pmpi_unlock();
    return taken;
}

void mb_communicators_release(mb_communicator_t *communicator) {
    if (communicator != NULL && --communicator->users == 0) {
        mb_pmpi_lock();
        retire(communicator);
        mb_pmpi_unlock();
    }
}
