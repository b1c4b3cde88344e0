/* The entry points that make and free communicators. */
#include "probe/pmpi/collectives.h"
#include "probe/pmpi/communicators.h"
#include "probe/pmpi/wrap.h"

/* clang-format off */
#define WRAP_MAKER(name, parameters, arguments, note)                                              \
    WRAP_AROUND(name, parameters, arguments, mb_collectives_enter(call, comm, 0),                  \
                code == MPI_SUCCESS ? note(comm, *made) : (void)0)

#define WRAP_COPY(name, parameters, arguments)                                                     \
    WRAP_MAKER(name, parameters, arguments, mb_communicators_note_copy)

#define WRAP_PART(name, parameters, arguments)                                                     \
    WRAP_MAKER(name, parameters, arguments, mb_communicators_note_part)

#define WRAP_FREE(name)                                                                            \
    WRAP_AROUND(name, (MPI_Comm *comm), (comm),                                                    \
                mb_communicator_t *freed = mb_communicators_begin_free(comm),                      \
                mb_communicators_release(freed))

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the MPIs' headers differ */
WRAP_COPY(Comm_dup, (MPI_Comm comm, MPI_Comm *made), (comm, made))
WRAP_COPY(Comm_dup_with_info, (MPI_Comm comm, MPI_Info info, MPI_Comm *made),
          (comm, info, made))
WRAP_COPY(Comm_idup, (MPI_Comm comm, MPI_Comm *made, MPI_Request *request),
          (comm, made, request))
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
WRAP_COPY(Comm_idup_with_info,
          (MPI_Comm comm, MPI_Info info, MPI_Comm *made, MPI_Request *request),
          (comm, info, made, request))
#endif

WRAP_PART(Comm_create, (MPI_Comm comm, MPI_Group group, MPI_Comm *made), (comm, group, made))
WRAP_PART(Comm_split, (MPI_Comm comm, int colour, int key, MPI_Comm *made),
          (comm, colour, key, made))
WRAP_PART(Comm_split_type, (MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *made),
          (comm, type, key, info, made))
WRAP_PART(Intercomm_merge, (MPI_Comm comm, int is_high, MPI_Comm *made), (comm, is_high, made))
WRAP_PART(Cart_create, (MPI_Comm comm, int count, const int sizes[], const int periods[],
                        int reorders, MPI_Comm *made),
          (comm, count, sizes, periods, reorders, made))
WRAP_PART(Cart_sub, (MPI_Comm comm, const int kept[], MPI_Comm *made), (comm, kept, made))
WRAP_PART(Graph_create, (MPI_Comm comm, int count, const int ends[], const int edges[],
                         int reorders, MPI_Comm *made),
          (comm, count, ends, edges, reorders, made))
WRAP_PART(Dist_graph_create, (MPI_Comm comm, int count, const int sources[], const int degrees[],
                              const int targets[], const int weights[], MPI_Info info,
                              int reorders, MPI_Comm *made),
          (comm, count, sources, degrees, targets, weights, info, reorders, made))
WRAP_PART(Dist_graph_create_adjacent,
          (MPI_Comm comm, int in_count, const int sources[], const int in_weights[], int out_count,
           const int targets[], const int out_weights[], MPI_Info info, int reorders,
           MPI_Comm *made),
          (comm, in_count, sources, in_weights, out_count, targets, out_weights, info, reorders,
           made))

WRAP(Comm_create_group, (MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *made),
     (comm, group, tag, made), mb_communicators_note_meeting(*made, tag))
/* Only the two leaders' tags have to agree. */
WRAP(Intercomm_create, (MPI_Comm comm, int leader, MPI_Comm bridge, int remote_leader,
                                  int tag, MPI_Comm *made),
     (comm, leader, bridge, remote_leader, tag, made), mb_communicators_note_meeting(*made, 0))

WRAP(Comm_set_name, (MPI_Comm comm, const char *name), (comm, name),
     mb_communicators_note_name(comm, name))
WRAP_FREE(Comm_free)
WRAP_FREE(Comm_disconnect)
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
/* clang-format on */
