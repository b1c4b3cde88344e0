# shellcheck shell=bash
# Gets an MPI to load the patched libucp in place of its own, on every host. $loading names the
# variable that does it, the first of these that works:
#
#   LD_LIBRARY_PATH  enters no other program, but an RPATH outranks it.
#   LD_AUDIT         puts a small library into every program, which swaps only the very libucp that
#                    the probe was built for. An older glibc then slows down every library call.
#   LD_PRELOAD       puts UCX itself into every program.
# shellcheck disable=SC2034,SC2154

# Under LD_AUDIT, glibc sets aside thread-local storage before it knows a program's libraries. This
# leaves room for those that need it at once, such as jemalloc.
readonly ROOM_FOR_TLS=glibc.rtld.optional_static_tls=4096

c_string() {
    local text=${1//\\/\\\\}
    printf '"%s"' "${text//\"/\\\"}"
}

# Prints the definitions of src/probe/loading/installed.h.
describe_installation() {
    local name only_mpi=
    [[ ${loading:-} != LD_PRELOAD ]] || only_mpi=$mpi_library
    cat <<END
#include "probe/loading/installed.h"
const char mb_ucx_folder[] = $(c_string "$ucx_libraries");
const char mb_only_mpi_library[] = $(c_string "$only_mpi");
END
    for name in libuc{p,s,t}; do
        define_build "mb_${name}_build" "$ucx_libraries/$name.so.0"
    done
}

# compile_loading DIR STAGE: the small programs of src/probe/loading.
compile_loading() {
    local dir=$1 lib=$2/lib from=$root/src/probe/loading flags
    mapfile -t flags <"$dir/probe.flags"
    local compile=("${CC:-cc}" "${flags[@]}")
    mkdir -p "$lib" && describe_installation >"$dir/installed.c" &&
        "${compile[@]}" -shared -o "$lib/audit.so" "$from/audit.c" "$dir/installed.c" -ldl &&
        "${compile[@]}" -o "$lib/check" "$from/check.c" -Wl,-z,now -ldl &&
        "${compile[@]}" -o "$lib/start-rank" "$from/start_rank.c" &&
        compile_engine_check "$lib" "${compile[@]}"
}

library_path_wins() {
    local decoy=$1/decoy
    [[ -n $ucx_user ]] || return 0
    mkdir -p "$decoy" && ln -sf "$ucx_libraries/libucp.so.0" "$decoy/"
    [[ $(LD_LIBRARY_PATH=$decoy${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
        library_loaded_by "$ucx_user" libucp) == "$decoy"/* ]]
}

# Before 2.35, unless a distribution has mended it, glibc sends each library call of an audited
# program through the loader. It then binds even a program linked with "-z now" lazily, and says so.
auditing_is_free() {
    local lib=$1/lib report
    report=$(LD_AUDIT=$lib/audit.so LD_DEBUG=reloc "$lib/check" 2>&1) || true
    [[ $report == *"relocation processing: $lib/check"$'\n'* ]]
}

# choose_loading SCRATCH STAGE: sets $loading.
choose_loading() {
    if [[ -n ${MATCHBENCH_PROBE_LOADING:-} ]]; then
        loading=$MATCHBENCH_PROBE_LOADING
    elif library_path_wins "$1"; then
        loading=LD_LIBRARY_PATH
    elif auditing_is_free "$2"; then
        loading=LD_AUDIT
    else
        loading=LD_PRELOAD
    fi
    [[ $loading =~ ^LD_(LIBRARY_PATH|AUDIT|PRELOAD)$ ]] || die "$BAD_INPUT" \
        "MATCHBENCH_PROBE_LOADING must be LD_LIBRARY_PATH, LD_AUDIT or LD_PRELOAD, not '$loading'"
    [[ $loading != LD_AUDIT ]] || auditing_is_free "$2" || die "$UNSUPPORTED" \
        "under LD_AUDIT this glibc would slow down every library call; unset MATCHBENCH_PROBE_LOADING"
    [[ $loading != LD_PRELOAD || $prefix != *[[:space:]]* ]] || die "$UNSUPPORTED" \
        "only LD_PRELOAD gets past this MPI's RPATH here, and it cannot hold '$prefix';" \
        "$MOVE_PREFIX a path without spaces"
}

# list_loader_entries FOLDER: prints VARIABLE=ENTRY for each list that must start with an entry.
list_loader_entries() {
    case $loading in
    LD_LIBRARY_PATH) printf '%s\n' "LD_LIBRARY_PATH=$1/lib" ;;
    LD_AUDIT) printf '%s\n' "LD_AUDIT=$1/lib/audit.so" "GLIBC_TUNABLES=$ROOM_FOR_TLS" ;;
    LD_PRELOAD) printf '%s\n' "LD_PRELOAD=$1/lib/libucp.so.0" ;;
    esac
}

# check_loading STAGE LOG: loads the MPI as a rank would, and has UCX count a search.
check_loading() {
    local stage=$1 entries libraries=(libucp.so.0)
    [[ -z $ucx_user ]] || libraries=(${mpi_library:+"$mpi_library"} "$ucx_user")
    mapfile -t entries < <(list_loader_entries "$stage")
    UCX_TLS=self "$stage/lib/start-rank" "${entries[@]}" -- "$stage/lib/check" "${libraries[@]}" >"$2" 2>&1 ||
        die "$UNSUPPORTED" "the probe for UCX $version failed its check ($(tail -n 1 "$2"))," \
            "so nothing was installed."
}

# Plain mpirun gives ranks on other hosts only Open MPI's own variables. Its mca_base_env_list is
# no help, because Open MPI 4 refuses any -x beside it.
emit_forwarding() {
    local entries=("$@") names
    names=$(printf '%s,' "${entries[@]%%=*}")
    case $([[ -z $mpicc ]] || ompi_version_of "$mpicc") in
    '') ;;
    [1-4].*)
        # Open MPI splits this command at spaces, and passes it through the shell of each host.
        if [[ $prefix == *[^[:alnum:]/._+@,=-]* ]]; then
            say "for ranks on other hosts, give mpirun$(printf ' -x %s' "${entries[@]%%=*}")"
        else
            emit_noted_addition OMPI_MCA_orte_fork_agent "$prefix/ucx/lib/start-rank ${entries[*]} --" ' '
        fi
        ;;
    *) emit_noted_addition PMIX_MCA_pmdl_ompi_include_envars "${names}MATCHBENCH_UCX_*,MATCHBENCH_ENGINE,OMPI_*,OPAL_*" , ;;
    esac
}

# emit_noted_addition VARIABLE TEXT SEPARATOR: puts TEXT before the user's own value, in place of
# that of any earlier env.sh, and keeps it in MATCHBENCH_PROBE_ADDED_<VARIABLE> for unloading.
emit_noted_addition() {
    local variable=$1 note=MATCHBENCH_PROBE_ADDED_$1 separator=$3
    cat <<END
    $variable=\${$variable:-}
    if [ -n "\${$note:-}" ]; then
        $variable=\${$variable#"\$$note"}
        $variable=\${$variable#'$separator'}
    fi
    export $note=$(quote "$2")
    export $variable="\$$note\${$variable:+$separator\$$variable}"
END
}

emit_loading() {
    local entries entry
    mapfile -t entries < <(list_loader_entries "$prefix/ucx")
    for entry in "${entries[@]}"; do
        if [[ $entry == GLIBC_TUNABLES=* ]]; then
            emit_noted_addition GLIBC_TUNABLES "${entry#*=}" :
        else
            emit_prepend "${entry%%=*}" "${entry#*=}"
        fi
    done
    emit_forwarding "${entries[@]}"
}
