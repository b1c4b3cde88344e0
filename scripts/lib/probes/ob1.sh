# shellcheck shell=bash
# The ob1 probe: a patched copy of Open MPI's own matching layer, loaded as a plugin.
# probe-kinds.sh says what a kind defines.
# shellcheck disable=SC2034,SC2154

probe_preference["ob1"]=1
probe_pml["ob1"]=ob1
probe_folder["ob1"]=plugin
probe_variables["ob1"]="OMPI_MCA_pml_ob1_match_engine MATCHBENCH_ENGINE"

ob1_fits() {
    inspect_ompi "$mpicc"
    echo "Open MPI $version in $internal_headers, checksum $(sum_files "$internal_headers/opal_config.h" "${ompi_libraries[@]}")"
}

# Sets $version for a --full build that names none.
choose_full_version() {
    local installed
    version=$(find "$prefix" -maxdepth 1 -name 'openmpi-*' -printf '%T@ %f\n' 2>/dev/null |
        sort -n | sed -nE 's/.* openmpi-([0-9]+\.[0-9]+\.[0-9]+[a-z0-9]*)(\.partial)?$/\1/p' | tail -n 1) || true
    if [[ -n $version ]]; then
        say "using Open MPI $version, which is already in $prefix"
        return
    fi
    installed=$(ompi_version_of "$mpicc")
    if [[ -n $installed ]] && has_patch "$installed" && fetch_ompi "$installed"; then
        version=$installed
        say "using Open MPI $version, the installed version"
    else
        version=$DEFAULT_VERSION
        say "using Open MPI $version, the default${installed:+, because $installed has no patch or no source here}"
    fi
}

# Leaves the patched ob1 of $version in DIR. A --source sets $version if nothing else has.
prepare_source() {
    local dir=$1 found kept=$prefix/openmpi-$version/share/ob1-source
    # A private Open MPI carries its own source, whichever prefix its plugin is built in.
    [[ -n $full || -d $kept ]] || kept=$(dirname "$(readlink -f "$mpicc")")/../share/ob1-source
    [[ -z $version ]] || require_series "$version"
    if [[ -z $source && -d $kept ]]; then
        source=$kept
    elif [[ -z $source ]]; then
        require_ompi_archive "$version"
        source=$archive
    fi
    unpack_ob1 "$source" "$dir"
    found=$(source_version "$dir")
    version=${version:-$found}
    # The git tag of a release still has the name of its last candidate.
    [[ $(release_of "$found") == "$(release_of "$version")" ]] ||
        die "$BAD_INPUT" "$source is Open MPI $found, but the probe needs the source of $version." \
            "Pass that with $(name_source_option)."
    if [[ -n $full ]]; then
        [[ $version == "$found" || $version == "$(release_of "$found")" ]] ||
            die "$BAD_INPUT" "$source is Open MPI $found, not $version; leave out --version"
        version=$found
    elif [[ $found != "$version" ]]; then
        say "using the source of Open MPI $found for $version"
    fi
    require_series "$version"
    patch_ob1 "$dir" "$version"
}

ob1_build() {
    local scratch home=
    if [[ -z $full ]]; then
        inspect_ompi "$mpicc"
    elif [[ -z $source && -z $version ]]; then
        choose_full_version
    fi

    # Everything that can refuse comes before the long build, and before the prefix is touched.
    make_scratch
    prepare_source "$scratch/source"
    lock_prefix "$prefix"

    if [[ -n $full ]]; then
        home=$prefix/openmpi-$version
        unset OPAL_PREFIX
        [[ -d $home ]] || build_ompi "$source" "$version" "$home"
        export LD_LIBRARY_PATH=$home/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
        mpicc=$home/bin/mpicc
        inspect_ompi "$mpicc"
    elif [[ $mpicc -ef $prefix/openmpi-$version/bin/mpicc ]]; then
        home=$prefix/openmpi-$version # an earlier --full made it, so env.sh must go on selecting it
    fi

    make_stage plugin
    mv "$scratch/source" "$stage/" 2>/dev/null || die "$FAILED" "cannot write to $prefix"
    build_plugin "$stage"
    [[ -n $home ]] || link_commands "$stage"
    ob1_load "$stage" "$home" >"$stage/env.sh"
    install_stage "$stage" plugin
    say "built the probe for Open MPI $version. To use it: . $(quote "$prefix/env.sh")"
}

# Links this Open MPI's commands into STAGE/bin if plain mpirun is another MPI's.
link_commands() {
    local stage=$1 name path
    path=$(tool_beside "$mpicc" mpirun) || return 0
    [[ ! $path -ef $(PATH=${PATH//"$prefix/plugin/bin:"/} command -v mpirun) ]] || return 0
    mkdir "$stage/bin"
    for name in mpicc mpicxx oshcc ompi_info; do
        path=$(tool_beside "$mpicc" "$name") || continue
        ln -s "$path" "$stage/bin/$name"
    done
    # Launchers are not links: they find Open MPI on other hosts from the path they were run by.
    for name in mpirun mpiexec oshrun; do
        path=$(tool_beside "$mpicc" "$name") || continue
        printf '#!/bin/sh\nexec %s "$@"\n' "$(quote "$path")" >"$stage/bin/$name"
        chmod +x "$stage/bin/$name"
    done
}

# ob1_load STAGE [HOME_OF_PRIVATE_OPEN_MPI]
ob1_load() {
    local stage=$1 home=${2:-} ask=ompi_info others
    local stale="the probe is stale: it was built for Open MPI $version, but this is Open MPI \$matchbench_found."
    [[ -z $home && ! -d $stage/bin ]] || ask=$(quote "$ompi_info")
    mapfile -t others < <(probe_kinds | grep -vx ob1)
    cat <<END
$(sign_script)
# Source it, and plain mpirun uses the probe.
[ -z "\${MATCHBENCH_PROBE_SET_PMIX:-}" ] || unset PMIX_MCA_mca_base_component_path MATCHBENCH_PROBE_SET_PMIX
export MATCHBENCH_PROBE_BUILT_FOR=$version
matchbench_found=\$(OMPI_MCA_mca_base_component_path=SYSTEM_DEFAULT $ask --version 2>/dev/null |
    sed -n 's/^Open MPI v\([0-9.a-z]*\).*/\1/p') || true
if [ "\${matchbench_found:-$version}" != $version ]; then
$(emit_stale_message "$stale" scripts/build-probe)
    unset matchbench_found
    return $UNSUPPORTED
elif $(emit_has_changed "${ompi_libraries[@]}"); then
$(emit_stale_message "the probe is stale: Open MPI $version has been rebuilt since." scripts/build-probe)
    unset matchbench_found
    return $UNSUPPORTED
else
    unset matchbench_found
END
    emit_selection ob1 "${others[@]}"
    emit_component_path "$prefix/plugin/lib"
    if [[ -n $home ]]; then
        emit_prepend PATH "$home/bin"
        emit_prepend LD_LIBRARY_PATH "$home/lib"
    elif [[ -d $stage/bin ]]; then
        emit_prepend PATH "$prefix/plugin/bin"
    fi
    echo 'fi'
}

# The entries of PATH and LD_LIBRARY_PATH stay: they select an Open MPI, not the probe.
ob1_unload() {
    assign MATCHBENCH_PROBE_BUILT_FOR
    remove_component_path ob1
}
