# shellcheck shell=bash
# Prints the parts that every probe's env.sh shares, as code for sh, bash and zsh.
# unloading.sh undoes them.
# shellcheck disable=SC2154

# A probe whose folder holds this file would affect runs that do not use it, so only its own env.sh
# loads it.
readonly ONLY_ON_REQUEST=only-on-request

# emit_prepend VARIABLE DIR [REST_IF_EMPTY]: puts DIR first in a list, unless it is first already.
emit_prepend() {
    local dir rest="\${$1:+:\$$1}"
    dir=$(quote "$2")
    [[ -z ${3:-} ]] || rest=":\${$1:-$3}"
    cat <<END
    case "\${$1:-}:" in
    $dir:*) ;;
    *) $1=$dir"$rest" ;;
    esac
    export $1
END
}

# emit_component_path DIR: has Open MPI look there first. Unless PMIx has a component path of its
# own, Open MPI 5 hands it ours, and it warns about each of our files. Its own folder, or nothing,
# leaves its search as it was.
emit_component_path() {
    local pmix_info dir=
    emit_prepend OMPI_MCA_mca_base_component_path "$1" "$OMPI_DEFAULT_COMPONENTS"
    [[ -n $mpicc && $(ompi_version_of "$mpicc") == [5-9].* ]] || return 0
    if pmix_info=$(tool_beside "$mpicc" pmix_info); then
        dir=$(component_folder "$pmix_info")
    fi
    cat <<END
    [ -n "\${PMIX_MCA_mca_base_component_path:-}" ] ||
        export PMIX_MCA_mca_base_component_path=$(quote "$dir") MATCHBENCH_PROBE_SET_PMIX=yes
END
}

# emit_stale_message WHAT_HAS_CHANGED COMMAND: the first may name variables of env.sh, and the
# second is how users of this script rebuild.
emit_stale_message() {
    cat <<END
    if [ "\${MATCHBENCH_CALLER:-}" = driver ]; then
        echo "matchbench: $1 Unset MATCHBENCH_BUILD if it is set, and run matchbench build." >&2
    else
        echo "matchbench: $1 Rerun $2." >&2
    fi
END
}

# emit_selection KIND [OTHER_KIND...]: lists the probe as loaded and selects its PML, with a note of
# the user's own choice. The other kinds are loaded too, where the prefix has them.
emit_selection() {
    local kind=$1 other folder script
    cat <<'END'
    [ "${OMPI_MCA_pml:-}" = "${MATCHBENCH_PROBE_PML:-}" ] ||
        export MATCHBENCH_PROBE_USER_PML="${OMPI_MCA_pml:-}"
END
    for other in "${@:2}"; do
        folder=$prefix/${probe_folder[$other]}
        script=$(quote "$folder/env.sh")
        echo "    [ ! -e $script ] || [ -e $(quote "$folder/$ONLY_ON_REQUEST") ] || . $script || true"
    done
    cat <<END
    export OMPI_MCA_pml=${probe_pml[$kind]} MATCHBENCH_PROBE_PML=${probe_pml[$kind]}
    case " \${MATCHBENCH_PROBES:-} " in
    *" $kind "*) ;;
    *) export MATCHBENCH_PROBES="\${MATCHBENCH_PROBES:+\$MATCHBENCH_PROBES }$kind" ;;
    esac
END
}
