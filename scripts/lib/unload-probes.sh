# shellcheck shell=bash source=/dev/null
# Source this in bash to take every probe out of the environment. It changes only variables: the
# work is done in a subshell, which prints the assignments.

eval "$(
    . "${BASH_SOURCE[0]%unload-probes.sh}./probe-kinds.sh"
    . "${BASH_SOURCE[0]%unload-probes.sh}./unloading.sh"
    unload_all
)"
