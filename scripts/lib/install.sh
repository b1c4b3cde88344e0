# shellcheck shell=bash
# Installs a built plugin. PREFIX/plugin is a link to one complete build and PREFIX/env.sh a link
# into that, so a single rename replaces everything.
# shellcheck disable=SC2154

lock_prefix() {
    local status=0
    { mkdir -p "$1" && : >>"$1/.lock"; } 2>/dev/null || die "$BAD_INPUT" "cannot write to $1"
    exec 9>>"$1/.lock"
    flock -n 9 2>/dev/null || status=$?
    if ((status == 1)); then
        say "waiting for another build in $1"
        flock 9
    elif ((status != 0)); then
        say "cannot lock $1 on this file system; do not run two builds there at once"
    fi
}

# Prints shell code that puts DIR first in the list VARIABLE, unless it is first already.
# emit_prepend VARIABLE DIR [REST_IF_EMPTY]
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

# Unless PMIx has a component path of its own, Open MPI 5 hands it ours, and it warns about each
# of our files. Its own folder, or nothing, leaves its search as it was.
emit_pmix_path() {
    local pmix_info dir=
    if pmix_info=$(tool_beside "$mpicc" pmix_info); then
        dir=$("$pmix_info" --path pkglibdir --parsable | sed -n 's/^path:pkglibdir://p')
    fi
    cat <<END
    [ -n "\${PMIX_MCA_mca_base_component_path:-}" ] || PMIX_MCA_mca_base_component_path=$(quote "$dir")
    export PMIX_MCA_mca_base_component_path
END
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

# write_env STAGE [HOME_OF_PRIVATE_OPEN_MPI]
write_env() {
    local stage=$1 home=${2:-} ask=ompi_info
    if [[ -n $home ]]; then
        ask=$(quote "$ompi_info")
    else
        link_commands "$stage"
        [[ ! -d $stage/bin ]] || ask=$(quote "$ompi_info")
    fi
    {
        cat <<END
# Written by scripts/build-probe. Source it, and plain mpirun uses the probe.
case \${MATCHBENCH_PROBE_BUILT_FOR:-} in 5.*) unset PMIX_MCA_mca_base_component_path ;; esac
export MATCHBENCH_PROBE_BUILT_FOR=$version
matchbench_found=\$(OMPI_MCA_mca_base_component_path=SYSTEM_DEFAULT $ask --version 2>/dev/null |
    sed -n 's/^Open MPI v\([0-9.]*\).*/\1/p') || true
if [ "\${matchbench_found:-$version}" != $version ]; then
    echo "matchbench: the probe is stale: it was built for Open MPI $version, but this is" \\
        "Open MPI \$matchbench_found. Rerun scripts/build-probe." >&2
    unset matchbench_found
    return $UNSUPPORTED
else
    unset matchbench_found
    [ ! -e $(quote "$prefix/ucx/env.sh") ] || . $(quote "$prefix/ucx/env.sh") || true
    export OMPI_MCA_pml=ob1
END
        # The running library expands these two names itself, so after an upgrade it is never
        # pointed at the components of the old installation.
        emit_prepend OMPI_MCA_mca_base_component_path "$prefix/plugin/lib" SYSTEM_DEFAULT:USER_DEFAULT
        [[ $version == 4.* ]] || emit_pmix_path
        if [[ -n $home ]]; then
            emit_prepend PATH "$home/bin"
            emit_prepend LD_LIBRARY_PATH "$home/lib"
        elif [[ -d $stage/bin ]]; then
            emit_prepend PATH "$prefix/plugin/bin"
        fi
        echo 'fi'
    } >"$stage/env.sh"
}

# make_stage NAME: sets $stage to a new folder that will become PREFIX/NAME.
make_stage() {
    stage=$(mktemp -d "$prefix/.$1.XXXXXX")
    leftovers+=("$stage")
    chmod '=rwx' "$stage" # mktemp ignores the umask, and a prefix may be shared
}

# install_stage STAGE NAME
install_stage() {
    local stage=$1 name=$2 previous main=plugin
    previous=$(readlink "$prefix/$name") || true
    ln -s "${stage##*/}" "$stage/link"
    # From here the stage is the installation, which an interrupt must not remove.
    trap '' HUP INT TERM
    mv -T "$stage/link" "$prefix/$name"
    unset 'leftovers[-1]'
    [[ -L $prefix/plugin ]] || main=$name
    [[ $(readlink "$prefix/env.sh") == "$main/env.sh" ]] || ln -sf "$main/env.sh" "$prefix/env.sh"
    [[ $previous != ".$name".?????? ]] || rm -rf "${prefix:?}/$previous"
}
