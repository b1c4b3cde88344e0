# shellcheck shell=bash
# Undoes what env-script.sh writes. Each change is printed as shell code, for unload-probes.sh.
# shellcheck disable=SC2154

# assign VARIABLE [VALUE]: without a value, it unsets the variable.
assign() {
    if [[ -n ${2:-} ]]; then
        export "$1=$2"
        printf 'export %s=%q\n' "$1" "$2"
    else
        unset "$1"
        printf 'unset %s\n' "$1"
    fi
}

# refuse_other_version SCRIPT: only the version that wrote it knows what it has changed.
refuse_other_version() {
    printf 'echo %q >&2\nreturn 77\n' "this shell has sourced $1, which is of another version of \
matchbench; open a new shell, and build that probe again"
    exit
}

# is_probe_library KIND DIR: a user's own /opt/ucx/lib has the same shape as ours, so the env.sh
# beside it decides. If the prefix has since been deleted, the list of loaded probes does.
is_probe_library() {
    local kind=$1 dir=$2 first_line
    [[ $dir == */"${probe_folder[$kind]}/lib" ]] || return 1
    if [[ -d $dir ]]; then
        read -r first_line 2>/dev/null <"${dir%/lib}/env.sh" &&
            [[ $first_line == "$SCRIPT_SIGN"* ]] || return 1
        [[ $first_line == "$(sign_script)" ]] || refuse_other_version "${dir%/lib}/env.sh"
    else
        [[ " ${MATCHBENCH_PROBES:-} " == *" $kind "* ]]
    fi
}

# remove_probe_library KIND VARIABLE [/FILE]: takes that probe's folders, or that file in them, out
# of a list, and returns 1 if it held none.
remove_probe_library() {
    local kind=$1 variable=$2 rest=${!2:-}: file=${3:-} entry kept='' found=''
    while [[ -n $rest ]]; do
        entry=${rest%%:*}
        rest=${rest#*:}
        # LD_PRELOAD may be separated by spaces too.
        if [[ $variable == LD_PRELOAD && $entry == *' '* ]]; then
            rest=${entry#* }:$rest entry=${entry%% *}
        fi
        if [[ $entry == *"$file" ]] && is_probe_library "$kind" "${entry%"$file"}"; then
            found=yes
        else
            kept+=$entry:
        fi
    done
    [[ -n $found ]] || return 1
    assign "$variable" "${kept%:}"
}

# remove_noted_addition VARIABLE SEPARATOR: undoes emit_noted_addition.
remove_noted_addition() {
    local variable=$1 separator=$2 note=MATCHBENCH_PROBE_ADDED_$1 value
    [[ -n ${!note:-} ]] || return 0
    value=$separator${!variable:-}$separator
    value=${value/"$separator${!note}$separator"/$separator}
    value=${value#"$separator"}
    assign "$variable" "${value%"$separator"}"
    assign "$note"
}

# remove_component_path KIND: undoes emit_component_path.
remove_component_path() {
    [[ -z ${MATCHBENCH_PROBE_SET_PMIX:-} ]] || assign PMIX_MCA_mca_base_component_path
    assign MATCHBENCH_PROBE_SET_PMIX
    remove_probe_library "$1" OMPI_MCA_mca_base_component_path || return 0
    [[ ${OMPI_MCA_mca_base_component_path:-} != "$OMPI_DEFAULT_COMPONENTS" ]] ||
        assign OMPI_MCA_mca_base_component_path
}

unload_all() {
    local kind
    for kind in "${!probe_pml[@]}"; do
        "${kind}_unload" || true
    done
    if [[ -n ${MATCHBENCH_PROBE_PML:-} && $MATCHBENCH_PROBE_PML == "${OMPI_MCA_pml:-}" ]]; then
        assign OMPI_MCA_pml "${MATCHBENCH_PROBE_USER_PML:-}"
    fi
    assign MATCHBENCH_PROBES
    assign MATCHBENCH_PROBE_PML
    assign MATCHBENCH_PROBE_USER_PML
}
