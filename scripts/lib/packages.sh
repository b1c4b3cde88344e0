# shellcheck shell=bash
# Gets missing system packages on Debian and Ubuntu, and names them elsewhere.

# Each need is tested by what it does, so a copy from a module or from Spack counts.
# need | test | apt | dnf | Spack
package_table() {
    cat <<'END'
cc           | has_header stdio.h               | gcc libc6-dev              | gcc                   | gcc
c++          | have "${CXX:-c++}"               | g++                        | gcc-c++               | gcc
cmake        | have cmake                       | cmake                      | cmake                 | cmake
make         | have make                        | make                       | make                  | gmake
pkg-config   | have pkg-config                  | pkg-config                 | pkgconf-pkg-config    | pkgconf
patch        | have patch                       | patch                      | patch                 | patch
xz           | have xz                          | xz-utils                   | xz                    | xz
bzip2        | have bzip2                       | bzip2                      | bzip2                 | bzip2
downloader   | have_any curl wget               | curl ca-certificates       | curl                  | curl
perl         | have perl                        | perl                       | perl                  | perl
mpi          | has_mpi "$(default_mpicc)"       | openmpi-bin libopenmpi-dev | openmpi-devel         | openmpi
openmpi      | has_open_mpi                     | openmpi-bin libopenmpi-dev | openmpi-devel         | openmpi
mpich        | has_mpi mpicc.mpich              | mpich libmpich-dev         | mpich-devel           | mpich
hwloc        | has_library hwloc                | libhwloc-dev               | hwloc-devel           | hwloc
jansson      | has_library jansson              | libjansson-dev             | jansson-devel         | jansson
zlib         | has_header zlib.h                | zlib1g-dev                 | zlib-devel            | zlib
libevent     | has_header event2/event.h        | libevent-dev               | libevent-devel        | libevent
ucx          | has_header ucp/api/ucp.h         | libucx-dev                 | ucx-devel             | ucx
ucx-tools    | have ucx_info                    | ucx-utils                  | ucx                   | ucx
hpcc         | have hpcc                        | hpcc                       |                       | hpcc
lapack       | has_library lapack               | libopenblas-dev            | openblas-devel        | openblas
netpipe      | have NPopenmpi                   | netpipe-openmpi            |                       |
fortran      | have gfortran                    | gfortran                   | gcc-gfortran          | gcc
cmocka       | has_library cmocka               | libcmocka-dev              | libcmocka-devel       | cmocka
uthash       | has_header uthash.h              | uthash-dev                 | uthash-devel          | uthash
clang-format | have clang-format                | clang-format               | clang-tools-extra     | llvm
clang-tidy   | have clang-tidy                  | clang-tidy                 | clang-tools-extra     | llvm
clang-openmp | clang_tidy_finds omp.h           | libomp-dev                 | libomp-devel          | llvm
shellcheck   | have shellcheck                  | shellcheck                 | ShellCheck            |
python-venv  | python3 -c 'import ensurepip'    | python3-venv               | python3               | python
git          | have git                         | git                        | git                   | git
modules      | has_modules                      | environment-modules        | environment-modules   | environment-modules
ip           | have ip                          | iproute2                   | iproute               |
slurm        | have slurmctld && have sbatch    | slurmctld slurmd slurm-client munge | slurm-slurmctld slurm-slurmd munge | slurm
python-dev   | has_python_headers               | python3-dev                | python3-devel         | python
END
}

# What the suite and the plugin need, apart from an MPI.
# shellcheck disable=SC2034
readonly SUITE_NEEDS=(cc cmake make pkg-config patch xz hwloc jansson)

has_modules() {
    compgen -G '/etc/profile.d/*modules.sh' >/dev/null || compgen -G '/etc/profile.d/*lmod.sh' >/dev/null
}

have_any() {
    have "$1" || have "$2"
}

has_library() {
    pkg-config --exists "$1"
}

# Debian's openmpi-bin has the wrapper but not the headers.
has_mpi() {
    "$1" -E -x c - <<<'#include <mpi.h>'
}

has_open_mpi() {
    has_mpi "$(default_mpicc)" && [[ -n $(ompi_version_of "$(default_mpicc)") ]]
}

clang_tidy_finds() {
    clang-tidy --config='{Checks: "-*,misc-*"}' /dev/null -- -x c -fopenmp -include "$1"
}

has_python_headers() {
    [[ -f $(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h ]]
}

# Prints the table's row for each NEED that is not met.
missing_rows() {
    local need row check
    for need; do
        row=$(package_table | awk -v need="$need" '$1 == need')
        [[ -n $row ]] || die "$FAILED" "scripts/lib/packages.sh has no row for '$need'"
        IFS='|' read -r _ check _ <<<"$row"
        eval "$check" >/dev/null 2>&1 </dev/null || printf '%s\n' "$row"
    done
}

# names COLUMN ROWS
names() {
    cut -d '|' -f "$1" <<<"$2" | xargs -n 1 | sort -u | xargs
}

# Returns 1 where we may not install, or cannot.
apt_install() {
    local packages as_root=(env DEBIAN_FRONTEND=noninteractive)
    read -r -a packages <<<"$1"
    { [[ $(os_release ID) =~ ^(debian|ubuntu)$ ]] && have apt-get; } || return 1
    if [[ $(id -u) == 0 ]]; then
        say "installing with apt: $1"
    elif have sudo; then
        say "installing with apt, through sudo: $1"
        sudo true || return 1
        as_root=(sudo "${as_root[@]}")
    else
        return 1
    fi
    # A broken third-party repository fails the update, but need not stop the install.
    "${as_root[@]}" apt-get -qq update >&2 || true
    "${as_root[@]}" apt-get -qq -y -o DPkg::Lock::Timeout=120 install --no-install-recommends \
        "${packages[@]}" >&2
}

# Installs what it can of NEED..., and carries on without the rest.
want_packages() {
    local rows
    rows=$(missing_rows "$@")
    [[ -z $rows ]] || apt_install "$(names 3 "$rows")" || true
}

require_packages() {
    local rows
    want_packages "$@"
    hash -r
    rows=$(missing_rows "$@")
    [[ -n $rows ]] || return 0
    die "$UNSUPPORTED" "missing: $(names 1 "$rows"). Install with one of these, then run this again.
  apt install --no-install-recommends $(names 3 "$rows")
  dnf install $(names 4 "$rows")
  spack install $(names 5 "$rows")
On a cluster, 'module load' may be enough; dnf's MPI packages need it too."
}
