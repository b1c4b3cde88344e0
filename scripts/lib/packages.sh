# shellcheck shell=bash
# Gets missing system packages on Debian and Ubuntu, and names them elsewhere.
# shellcheck disable=SC2154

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

has_libfuzzer() {
    clang -fsanitize=fuzzer,address -x c - -o /dev/null <<<'int LLVMFuzzerTestOneInput() { return 0; }'
}

has_python_headers() {
    [[ -f $(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h ]]
}

# Prints the table's row for each NEED that is not met.
missing_rows() {
    local need row check
    for need; do
        row=$(awk -v need="$need" '$1 == need' "$root/data/packages.txt")
        [[ -n $row ]] || die "$FAILED" "data/packages.txt has no row for '$need'"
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
