# shellcheck shell=bash
# The table of probe kinds. Each file probes/KIND.sh fills in its row and defines four functions:
#
#   KIND_fits        prints one line that identifies what the probe would be built for with $mpicc,
#                    or exits 77 with the reason. It is quick, and fetches and writes nothing.
#   KIND_build       builds it and installs it in $prefix
#   KIND_load        prints its env.sh, with the help of env-script.sh
#   KIND_unload      undoes that env.sh, with the help of unloading.sh
#
# unload-probes.sh reads these files with nothing else defined, so they must run no command.
# shellcheck disable=SC2034

declare -A probe_preference # where several fit, the lowest number is used
declare -A probe_pml        # the PML of Open MPI that it instruments
declare -A probe_folder     # the folder of the prefix that holds its env.sh
declare -A probe_variables  # settings that a program would ignore in silence without it

for kind_file in "${BASH_SOURCE[0]%/*}"/probes/*.sh; do
    # shellcheck source=/dev/null
    . "$kind_file"
done

# The running library expands these two names itself, so after an upgrade it is never pointed at
# the components of the old installation.
OMPI_DEFAULT_COMPONENTS=SYSTEM_DEFAULT:USER_DEFAULT

SCRIPT_SIGN='# Written by scripts/build-probe'

# Prints the first line of every env.sh. The probes of different versions are not interchangeable.
sign_script() {
    sed -nE "s|^project\(matchbench VERSION ([0-9.]+).*|$SCRIPT_SIGN of matchbench \1.|p" \
        "${BASH_SOURCE[0]%/*}/../../CMakeLists.txt"
}

# Prints the kinds, the preferred one first.
probe_kinds() {
    local kind
    for kind in "${!probe_preference[@]}"; do
        echo "${probe_preference[$kind]} $kind"
    done | sort -n | cut -d ' ' -f 2
}

list_probe_kinds() {
    local kind
    for kind in $(probe_kinds); do
        printf '%s\t%s\t%s\t%s\n' "$kind" "${probe_pml[$kind]}" "${probe_folder[$kind]}/env.sh" \
            "${probe_variables[$kind]}"
    done
}
