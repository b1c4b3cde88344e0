# shellcheck shell=bash
# Finds an installed Open MPI and learns what the plugin needs to know about it.
# shellcheck disable=SC2034,SC2154

# Prints the Open MPI version behind a compiler wrapper, or nothing for another MPI.
ompi_version_of() {
    { "$1" --showme:version 2>&1 </dev/null || true; } |
        sed -nE 's/.*Open MPI ([0-9]+\.[0-9]+\.[0-9]+[a-z0-9]*).*/\1/p'
}

# Prints Open MPI's wrapper if there is one, else any mpicc. Where Debian has MPICH too, plain
# mpicc can be either.
default_mpicc() {
    local name
    for name in mpicc mpicc.openmpi; do
        if have "$name" && [[ -n $(ompi_version_of "$name") ]]; then
            command -v "$name"
            return
        fi
    done
    command -v mpicc || true
}

# tool_beside MPICC NAME: prints the path of a program from the same installation.
tool_beside() {
    local dir path
    for dir in "$(dirname "$(readlink -f "$1")")" "$(dirname "$1")"; do
        for path in "$dir/$2.openmpi" "$dir/$2"; do
            if [[ -x $path ]]; then
                printf '%s\n' "$path"
                return
            fi
        done
    done
    return 1
}

# component_folder OMPI_INFO_OR_PMIX_INFO
component_folder() {
    "$1" --path pkglibdir --parsable | sed -n 's/^path:pkglibdir://p'
}

# refuse_plugin REASON: exits with that, and with each way to get depth all the same.
refuse_plugin() {
    local kind advice="Use $FULL_BUILD to build a private Open MPI."
    for kind in $(probe_kinds | grep -vx ob1); do
        if ("${kind}_fits") &>/dev/null; then
            advice+=" A run of this one under pml ${probe_pml[$kind]} gets depth from the $kind probe."
        fi
    done
    die "$UNSUPPORTED" "$1. $advice"
}

# inspect_ompi MPICC: sets $version, $ompi_info, $include_dirs, $internal_headers and
# $ompi_libraries (libmpi and libopen-pal), or exits with the reason why it cannot take the plugin.
inspect_ompi() {
    local mpicc=$1 dir
    [[ -n $mpicc ]] || refuse_plugin "found no mpicc. Name one with --mpicc"
    version=$(ompi_version_of "$mpicc")
    [[ -n $version ]] || refuse_plugin "$mpicc is not Open MPI's, and the probe needs Open MPI"
    has_patch "$version" || refuse_plugin "$(explain_missing_patch "$version")"
    ompi_info=$(tool_beside "$mpicc" ompi_info) || refuse_plugin "there is no ompi_info beside $mpicc"

    read -r -a include_dirs <<<"$("$mpicc" --showme:incdirs)"
    internal_headers=
    for dir in "${include_dirs[@]}" "${include_dirs[@]/%//openmpi}"; do
        if [[ -f $dir/ompi_config.h && -f $dir/ompi/mca/pml/pml.h ]]; then
            internal_headers=$dir
        fi
    done
    [[ -n $internal_headers ]] ||
        refuse_plugin "Open MPI $version was installed without its internal headers (--with-devel-headers)"

    [[ -f $(component_folder "$ompi_info")/mca_pml_ob1.so ]] ||
        refuse_plugin "Open MPI $version has ob1 linked statically, so no plugin can replace it"

    ompi_libraries=("$(library_loaded_by "$ompi_info" 'lib(open_)?mpi')"
        "$(library_loaded_by "$ompi_info" 'lib[a-z_-]*open-pal')")
    [[ -f ${ompi_libraries[0]} && -f ${ompi_libraries[1]} ]] ||
        refuse_plugin "$ompi_info does not find a shared libmpi and libopen-pal"
}
