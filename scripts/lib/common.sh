# shellcheck shell=bash
# Messages, exit codes, simple checks and clean-up for every set-up script.

# shellcheck disable=SC2034
readonly FAILED=1 BAD_INPUT=2 UNSUPPORTED=77

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
cpus=$(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc)
leftovers=()  # removed on exit
job=          # process group of the step that is running
background=() # process groups of the steps that run beside it

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

# die CODE MESSAGE
die() {
    say "${@:2}"
    exit "$1"
}

have() {
    command -v "$1" >/dev/null
}

has_header() {
    # shellcheck disable=SC2086 # CPPFLAGS holds several words
    ${CC:-cc} ${CPPFLAGS:-} -E -x c - <<<"#include <$1>" >/dev/null 2>&1
}

os_release() {
    sed -n "s/^$1=//p" /etc/os-release 2>/dev/null | tr -d '"'
}

# Prints its argument as one word that sh, bash and zsh all read as plain text.
quote() {
    local apostrophe="'\\''"
    printf "'%s'" "${1//\'/"$apostrophe"}"
}

# logged LOG LABEL COMMAND...: runs a long step with its output in LOG, and shows that it is alive.
# The step gets a process group of its own, so that an interrupt ends its compilers too.
logged() {
    local log=$1 label=$2 began=$SECONDS shown=$SECONDS status=0
    shift 2
    say "$label"
    set -m
    "$@" </dev/null >"$log" 2>&1 &
    job=$!
    set +m
    while kill -0 "$job" 2>/dev/null; do
        sleep 0.1
        if ((SECONDS - shown >= 30)); then
            shown=$SECONDS
            say "  still working after $((SECONDS - began)) s ($(wc -l <"$log") lines in $log)"
        fi
    done
    wait "$job" || status=$?
    job=
    return "$status"
}

clean_up() {
    local group
    for group in $job ${background[@]+"${background[@]}"}; do
        kill -- "-$group" 2>/dev/null || true
        wait "$group" 2>/dev/null || true
    done
    rm -rf -- ${leftovers[@]+"${leftovers[@]}"}
}

trap clean_up EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM
