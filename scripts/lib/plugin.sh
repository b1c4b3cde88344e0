# shellcheck shell=bash
# Compiles a patched ob1 with the probe, and proves that Open MPI loads the result.
# It reads what inspect_ompi found.
# shellcheck disable=SC2154

# compile_all DIR FLAGS_FILE SOURCE...
compile_all() {
    local dir=$1 flags
    mapfile -t flags <"$2"
    shift 2
    mkdir -p "$dir"
    (cd "$dir" && printf '%s\0' "$@" | xargs -0 -n 1 -P "$cpus" "$mpicc" "${flags[@]}" -c)
}

# Writes one argument a line: ob1.flags for Open MPI's files and probe.flags for ours.
write_flags() {
    local stage=$1 dir extra warnings=(-Wall -Wextra)
    local flags=(-O3 -finline-functions -fno-strict-aliasing -fvisibility=hidden -DNDEBUG -fPIC
        -pthread "-I$root/include" "-I$root/src")
    # Without it, Open MPI's lock-free lists leave a 16-byte compare-and-swap undefined.
    [[ $(uname -m) != x86_64 ]] || flags+=(-mcx16)
    for dir in "$stage/source/$OB1" "$internal_headers" "${include_dirs[@]}" "$stage/source"; do
        flags+=(-isystem "$dir")
    done
    # Copies of hwloc and libevent that are bundled with 4.1 have include folders of their own.
    for dir in "$internal_headers"/opal/mca/{hwloc/*/hwloc/include,event/*/libevent{,/include}}; do
        [[ ! -d $dir ]] || flags+=(-isystem "$dir")
    done
    [[ ${MATCHBENCH_WERROR:-0} != 1 ]] || warnings+=(-Werror)
    read -r -a extra <<<"${MATCHBENCH_PROBE_CFLAGS:-}"
    printf '%s\n' "${flags[@]}" ${extra[@]+"${extra[@]}"} >"$stage/ob1.flags"
    printf '%s\n' "${flags[@]}" "${warnings[@]}" ${extra[@]+"${extra[@]}"} >"$stage/probe.flags"
}

# compile_engine_check DIR COMPILER_AND_FLAGS...: every kind of probe has this component.
compile_engine_check() {
    "${@:2}" -shared -Wl,--as-needed -o "$1/mca_hook_matchbench.so" \
        "$root/src/probe/loading/engine_check.c" -ldl
}

# Prints the constants that src/probe/guard/guard.c declares.
describe_ompi_builds() {
    echo '#include "probe/guard/builds.h"'
    define_build mb_libmpi_build "${ompi_libraries[0]}"
    define_build mb_libopen_pal_build "${ompi_libraries[1]}"
}

compile_plugin() {
    local stage=$1 objects=$1/objects lib=$1/lib file flags sources=()
    for file in "$stage/source/$OB1"/*.c; do
        if [[ $file != *_cuda.c ]] ||
            grep -q '^#define OPAL_CUDA_SUPPORT 1' "$internal_headers/opal_config.h"; then
            sources+=("$file")
        fi
    done
    mapfile -t flags <"$stage/ob1.flags"
    mkdir -p "$lib" "$objects" && describe_ompi_builds >"$objects/builds.c" &&
        compile_all "$objects/probe" "$stage/probe.flags" "$root"/src/probe/{,ob1/}*.c \
            "$root"/src/trace/{copies,files,writer}.c &&
        compile_all "$objects/match" "$stage/probe.flags" "$root"/src/match/*.c &&
        compile_all "$objects/guard" "$stage/probe.flags" "$root"/src/probe/guard/*.c "$objects/builds.c" &&
        compile_all "$objects/ob1" "$stage/ob1.flags" "${sources[@]}" &&
        "$mpicc" "${flags[@]}" -shared -o "$lib/mca_pml_ob1.so" "$objects"/guard/{guard,builds}.o \
            "$objects"/{ob1,probe,match}/*.o -ldl -lm &&
        # Empty wrapper flags keep libmpi out: the guard must load when that library is gone.
        OMPI_LDFLAGS='' OMPI_LIBS='' "$mpicc" "${flags[@]}" -shared -Wl,--as-needed \
            -o "$lib/mca_shmem_matchbench.so" "$objects"/guard/*.o -ldl &&
        cp "$lib/mca_shmem_matchbench.so" "$lib/mca_reachable_matchbench.so" &&
        OMPI_LDFLAGS='' OMPI_LIBS='' compile_engine_check "$lib" "$mpicc" "${flags[@]}" &&
        rm -r "$objects"
}

# build_plugin STAGE: STAGE/source holds the patched ob1, and STAGE/lib gets the components.
build_plugin() {
    local stage=$1 log=$1/build.log status=0
    write_flags "$stage"
    logged "$log" "compiling the probe for Open MPI $version" compile_plugin "$stage" || status=$?
    ((status == 0)) || stop_if_disk_is_full
    cat "$log" >&2
    ((status == 0)) || die "$FAILED" "the probe did not compile. Nothing was installed."

    # Open MPI skips a broken plugin in silence. Binding at once also exposes missing functions.
    LD_BIND_NOW=1 OMPI_MCA_mca_base_component_path=$stage/lib:SYSTEM_DEFAULT OMPI_MCA_pml=ob1 \
        "$ompi_info" --param pml ob1 --level 9 --parsable >"$log" 2>&1 || true
    grep -q pml_ob1_match_engine "$log" || die "$UNSUPPORTED" \
        "Open MPI $version does not load the plugin, so nothing was installed." \
        "$(grep -m 1 -E 'unable to open.*pml_ob1|^matchbench:' "$log")"
    rm "$log"
}
