# shellcheck shell=bash source-path=SCRIPTDIR
# bash locate-ucx.sh MPICC MPI_LIBRARY: tells the driver of the UCX that an MPI loads. It prints a
# line each for the folder of its libraries, its ucx_info and its version, or nothing without UCX.

lib=$(dirname "${BASH_SOURCE[0]}")
. "$lib/ompi-stack.sh"
. "$lib/ucx-stack.sh"
. "$lib/unload-probes.sh" # a probe's libucp lies apart from the installation

mpicc=$1
find_ucx_user "$2"
libucp=$(library_loaded_by "$ucx_user" libucp)
if [[ -n $libucp ]]; then
    describe_ucx "$libucp"
    printf '%s\n' "$ucx_libraries" "$ucx_info" "$version"
fi
