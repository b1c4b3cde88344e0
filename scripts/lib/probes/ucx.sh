# shellcheck shell=bash
# The UCX probe: a patched libucp on top of the transports of the MPI's own UCX.
# probe-kinds.sh says what a kind defines.
# shellcheck disable=SC2034,SC2154

probe_preference["ucx"]=2
probe_pml["ucx"]=ucx
probe_folder["ucx"]=ucx
probe_variables["ucx"]="MATCHBENCH_UCX_ONE_BUCKET OMPI_MCA_pml_ob1_match_engine MATCHBENCH_ENGINE"

# The build needs only UCX, but the benchmarks read the probe only under an Open MPI with pml ucx.
ucx_fits() {
    local ompi_info mpicc_was_named=yes
    [[ -n $mpicc ]] || die "$UNSUPPORTED" "found no mpicc. Name one with --mpicc."
    [[ -n $(ompi_version_of "$mpicc") ]] ||
        die "$UNSUPPORTED" "$mpicc is not Open MPI's, and the probe needs Open MPI"
    ompi_info=$(tool_beside "$mpicc" ompi_info) || die "$UNSUPPORTED" "there is no ompi_info beside $mpicc"
    # The variable overrides a site's file that excludes pml ucx, as Debian's does.
    [[ -f $(component_folder "$ompi_info")/mca_pml_ucx.so ||
        $(OMPI_MCA_pml=ucx "$ompi_info" --parsable 2>/dev/null) == *mca:pml:ucx:* ]] ||
        die "$UNSUPPORTED" "the Open MPI of $mpicc was built without UCX"
    inspect_ucx
    echo "UCX $version in $ucx_libraries, checksum $(sum_files "$ucx_libraries"/libuc{p,s,t}.so.0)"
}

# ucx_step LOG LABEL COMMAND...
ucx_step() {
    logged "$@" && return
    stop_if_disk_is_full
    tail -n 20 "$1" >&2
    die "$FAILED" "the UCX probe did not compile. Nothing was installed."
}

ucx_build() {
    local scratch stage loading
    inspect_ucx
    make_scratch
    local tree=$scratch/source log=$scratch/log
    prepare_ucx_source "$tree"
    configure_ucx "$tree"
    write_ucx_flags "$tree"
    lock_prefix "$prefix"
    make_stage ucx
    ucx_step "$log" "finding how to load a probe for UCX $version" compile_loading "$tree" "$stage"
    choose_loading "$scratch" "$stage"
    describe_installation >"$tree/installed.c"
    ucx_step "$log" "compiling the probe for UCX $version" compile_ucx "$tree" "$stage"
    check_loading "$stage" "$log"
    if [[ $loading == LD_PRELOAD ]]; then
        touch "$stage/$ONLY_ON_REQUEST"
        say "LD_PRELOAD loads this probe, so use a shell that has sourced it only for this MPI"
    fi
    ucx_load >"$stage/env.sh"
    install_stage "$stage" ucx
    say "built the probe for UCX $version. To use it: . $(quote "$prefix/ucx/env.sh")"
}

ucx_load() {
    local stale="the UCX probe is stale: UCX has changed since it was built for $version."
    cat <<END
$(sign_script)
# Source it, and pml ucx runs on the probe.
if $(emit_has_changed "$ucx_libraries"/libuc{p,s,t}.so.0); then
$(emit_stale_message "$stale" 'scripts/build-probe --ucx')
    return $UNSUPPORTED
else
END
    emit_selection ucx
    emit_loading
    # For the engine check, which need not come before the ob1 probe's folder.
    echo "    case \":\${OMPI_MCA_mca_base_component_path:-}:\" in *:$(quote "$prefix/ucx/lib"):*) ;; *)"
    emit_component_path "$prefix/ucx/lib"
    echo '    ;; esac'
    # Tells the driver for which MPI this probe is loaded.
    echo "    export MATCHBENCH_PROBE_UCX_FOR=$(quote "$mpi_library")"
    echo 'fi'
}

ucx_unload() {
    [[ -z ${MATCHBENCH_PROBE_UCX_FOR+set} ]] || assign MATCHBENCH_PROBE_UCX_FOR
    remove_noted_addition GLIBC_TUNABLES :
    remove_noted_addition OMPI_MCA_orte_fork_agent ' '
    remove_noted_addition PMIX_MCA_pmdl_ompi_include_envars ,
    remove_probe_library ucx LD_LIBRARY_PATH
    remove_probe_library ucx LD_AUDIT /audit.so
    remove_probe_library ucx LD_PRELOAD /libucp.so.0
    remove_component_path ucx
}
