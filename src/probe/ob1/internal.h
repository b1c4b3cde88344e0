/* What the probe's own files share. */
#ifndef MB_PROBE_OB1_INTERNAL_H
#define MB_PROBE_OB1_INTERNAL_H

#include "ompi_config.h"

#include "pml_ob1.h"

#include "pml_ob1_comm.h"
#include "pml_ob1_component.h"
#include "pml_ob1_recvfrag.h"
#include "pml_ob1_recvreq.h"
#include "probe/ob1/hooks.h"
#include "probe/ob1/settings.h"

#if OMPI_ANY_SOURCE != MB_MATCH_ANY || OMPI_ANY_TAG != MB_MATCH_ANY
#error "sources and tags reach the engines untranslated"
#endif

void mb_ob1_register_pvars(mca_base_var_enum_t *engine_names);

/* Subscribes to the wildcard hints, and changes engine whenever they change. */
void mb_ob1_follow_hints(ompi_communicator_t *comm);

/* Moves whatever is queued to a new matcher of that engine. */
void mb_ob1_switch_engine(mb_ob1_probe_t *probe, const mb_match_engine_t *engine);

#endif
