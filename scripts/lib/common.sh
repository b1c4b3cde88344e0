# shellcheck shell=bash
# Messages, exit codes, simple checks and clean-up for every set-up script.

# shellcheck disable=SC2034
readonly FAILED=1 BAD_INPUT=2 UNSUPPORTED=77

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
cpus=$(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc)
leftovers=()  # removed on exit
job=          # process group of the step that is running
background=() # process groups of the steps that run beside it
workplaces=() # pairs of a folder that is written to, and how the user moves it
explained=    # set once the reason for a failure has been given

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

# die CODE MESSAGE
die() {
    stop_if_disk_is_full
    explained=yes
    say "${@:2}"
    exit "$1"
}

# will_write_in FOLDER HOW_TO_MOVE_IT: from now on, a failure is blamed on that disk if it is full.
will_write_in() {
    workplaces+=("$1" "$2")
}

# Sets $scratch to a new folder that is removed on exit.
make_scratch() {
    local parent=${TMPDIR:-/tmp} remedy='set TMPDIR to'
    will_write_in "$parent" "$remedy"
    scratch=$(mktemp -d 2>/dev/null) || die "$BAD_INPUT" "cannot write to $parent; $remedy another folder"
    leftovers+=("$scratch")
}

# It writes a trial file, because df does not see a quota. The size allows for what a failed
# compiler or tar has already deleted.
is_disk_full() {
    local folder=$1 trial complaint
    while [[ ! -d $folder ]]; do
        folder=$(dirname "$folder")
    done
    trial=$folder/.matchbench-room.$$
    complaint=$(LC_ALL=C dd if=/dev/urandom "of=$trial" bs=1M count=8 conv=fsync 2>&1) || true
    rm -f "$trial" 2>/dev/null || true
    [[ $complaint == *'No space left'* || $complaint == *'quota exceeded'* ]]
}

# On a full disk any step can fail, with a message that blames something else.
stop_if_disk_is_full() {
    local at
    for ((at = 0; at < ${#workplaces[@]}; at += 2)); do
        is_disk_full "${workplaces[at]}" || continue
        explained=yes
        say "the disk that holds ${workplaces[at]} is full. Free some space there, or" \
            "${workplaces[at + 1]} a folder on another disk."
        exit "$FAILED"
    done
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
    local status=$? group
    for group in $job ${background[@]+"${background[@]}"}; do
        kill -- "-$group" 2>/dev/null || true
        wait "$group" 2>/dev/null || true
    done
    # In a subshell, because it exits. Statuses above 128 are interrupts.
    [[ -n $explained ]] || ((status == 0 || status > 128)) || (stop_if_disk_is_full) || true
    rm -rf -- ${leftovers[@]+"${leftovers[@]}"}
}

trap clean_up EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM
