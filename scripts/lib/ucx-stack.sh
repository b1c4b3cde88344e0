# shellcheck shell=bash
# Finds the UCX that an MPI really loads. The ucx_info on PATH may belong to another.
# shellcheck disable=SC2034,SC2154

# library_loaded_by FILE NAME: prints where the loader finds a library of FILE. NAME is a pattern.
library_loaded_by() {
    { ldd "$1" 2>/dev/null || true; } |
        sed -nE "/^[[:space:]]*$2\.so[.0-9]* => \//{ s/.* => (.*) \(0x.*/\1/p; q; }"
}

# Prints the library that programs of $mpicc are linked to, or the libopen_mpi beneath it.
find_mpi_library() {
    local ompi_info word words file
    if [[ -n $(ompi_version_of "$mpicc") ]] && ompi_info=$(tool_beside "$mpicc" ompi_info); then
        library_loaded_by "$ompi_info" 'lib(open_)?mpi'
        return
    fi
    read -r -a words <<<"$("$mpicc" -show 2>/dev/null </dev/null || true)"
    for word in ${words[@]+"${words[@]}"}; do
        for file in "${word#-L}"/lib{mpich,mpi}.so; do
            if [[ $word == -L* && -f $file ]]; then
                printf '%s\n' "$file"
                return
            fi
        done
    done
}

# find_ucx_user MPI_LIBRARY_IF_KNOWN
# Sets $mpi_library, and $ucx_user to the file that loads libucp: Open MPI's pml ucx where that is a
# file of its own, else the MPI library. It is empty for an MPI without UCX.
find_ucx_user() {
    local ompi_info component=
    mpi_library='' ucx_user=''
    [[ -n $mpicc ]] || return 0
    mpi_library=${1:-$(find_mpi_library)}
    if [[ -n $(ompi_version_of "$mpicc") ]] && ompi_info=$(tool_beside "$mpicc" ompi_info); then
        component=$(component_folder "$ompi_info")/mca_pml_ucx.so
    fi
    if [[ -f $component ]]; then
        ucx_user=$component
    elif [[ -n $mpi_library && $(ldd "$mpi_library" 2>/dev/null) == *libucp.so* ]]; then
        ucx_user=$mpi_library
    fi
}

# Runs the ucx_info that describe_ucx found, on its own libraries.
ask_ucx() {
    LD_LIBRARY_PATH=$ucx_libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} "$ucx_info" "$@"
}

# describe_ucx LIBUCP: sets $ucx_libraries (their folder), $ucx_info and, if that runs, $version.
describe_ucx() {
    ucx_libraries=$(dirname "$(readlink -f "$1")")
    ucx_info=${ucx_libraries%/lib*}/bin/ucx_info
    version=$(ask_ucx -v 2>/dev/null |
        sed -nE '/^# (UCT |Library )?[Vv]ersion/{ s/^[^0-9]*([0-9]+\.[0-9]+\.[0-9]+).*/\1/p; q; }') || true
}

# Sets what find_ucx_user and describe_ucx do, or exits with the reason why no probe can be built.
inspect_ucx() {
    local libucp
    find_ucx_user ""
    if [[ -n $ucx_user ]]; then
        libucp=$(library_loaded_by "$ucx_user" libucp)
        [[ -n $libucp ]] || die "$UNSUPPORTED" \
            "$ucx_user does not find a shared libucp.so.0; load the module of this MPI's UCX"
    elif [[ -z $mpicc_was_named ]] && have ucx_info; then
        say "found no MPI that uses UCX, so this is for the UCX of $(command -v ucx_info)"
        libucp=$(library_loaded_by "$(command -v ucx_info)" libucp)
        [[ -n $libucp ]] || die "$UNSUPPORTED" "ucx_info does not use a shared libucp"
    else
        die "$UNSUPPORTED" "${mpicc:+the MPI of $mpicc was built without UCX. }Name an MPI that" \
            "uses UCX with --mpicc."
    fi
    describe_ucx "$libucp"
    [[ -x $ucx_info ]] || die "$UNSUPPORTED" "this MPI loads the UCX in $ucx_libraries, and the probe" \
        "needs its $ucx_info; install UCX's tools (ucx-utils on Debian)"
    [[ -n $version ]] || die "$UNSUPPORTED" "$ucx_info -v names no version"
}
