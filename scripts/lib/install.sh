# shellcheck shell=bash
# Installs a built probe. Its folder in the prefix is a link to one complete build, so a single
# rename replaces everything. PREFIX/env.sh is a link to the env.sh of the preferred probe there.
# shellcheck disable=SC2154

lock_prefix() {
    local status=0
    will_write_in "$1" "$MOVE_PREFIX"
    { mkdir -p "$1" && : >>"$1/.lock"; } 2>/dev/null ||
        die "$BAD_INPUT" "cannot write to $1; $MOVE_PREFIX another folder"
    exec 9>>"$1/.lock"
    flock -n 9 2>/dev/null || status=$?
    if ((status == 1)); then
        say "waiting for another build in $1"
        flock 9
    elif ((status != 0)); then
        say "cannot lock $1 on this file system; do not run two builds there at once"
    fi
}

# make_stage NAME: sets $stage to a new folder that will become PREFIX/NAME.
make_stage() {
    stage=$(mktemp -d "$prefix/.$1.XXXXXX" 2>/dev/null) || die "$FAILED" "cannot write to $prefix"
    leftovers+=("$stage")
    chmod '=rwx' "$stage" # mktemp ignores the umask, and a prefix may be shared
}

# install_stage STAGE NAME
install_stage() {
    local stage=$1 name=$2 previous kind main
    previous=$(readlink "$prefix/$name") || true
    ln -s "${stage##*/}" "$stage/link"
    # From here the stage is the installation, which an interrupt must not remove.
    trap '' HUP INT TERM
    mv -T "$stage/link" "$prefix/$name"
    unset 'leftovers[-1]'
    for kind in $(probe_kinds); do
        main=${probe_folder[$kind]}
        [[ ! -L $prefix/$main ]] || break
    done
    [[ $(readlink "$prefix/env.sh") == "$main/env.sh" ]] || ln -sf "$main/env.sh" "$prefix/env.sh"
    [[ $previous != ".$name".?????? ]] || rm -rf "${prefix:?}/$previous"
}
