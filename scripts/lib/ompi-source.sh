# shellcheck shell=bash
# Open MPI's source: which versions we can patch, and the few folders that the plugin needs.
# shellcheck disable=SC2154

readonly OB1=ompi/mca/pml/ob1

patch_for() {
    printf '%s/patches/openmpi-%s.patch' "$root" "$(cut -d . -f 1,2 <<<"$1")"
}

# Prints 6.0.0 for a pre-release such as 6.0.0rc2.
release_of() {
    echo "${1%%[a-z]*}"
}

has_patch() {
    [[ -f $(patch_for "$1") ]]
}

explain_missing_patch() {
    local known
    known=$(cd "$root/patches" && printf '%s\n' openmpi-*.patch | sed 's/^openmpi-//; s/\.patch$//')
    echo "there is no patch for Open MPI $1 (supported series: ${known//$'\n'/, })"
}

require_series() {
    has_patch "$1" || die "$BAD_INPUT" "$(explain_missing_patch "$1")."
}

fetch_ompi() {
    # Debian writes 6.0.0rc2 as 6.0.0~rc2.
    fetch_source openmpi "${1/rc/\~rc}" \
        "https://download.open-mpi.org/release/open-mpi/v${1%.*}/openmpi-$1.tar.bz2"
}

require_ompi_archive() {
    fetch_ompi "$1" && return
    # Vendors ship their own builds of a release under a pre-release's name.
    [[ -z $full && $1 != "$(release_of "$1")" ]] && fetch_ompi "$(release_of "$1")" && return
    die "$UNSUPPORTED" "no source for Open MPI $1: $fetch_error." \
        "Get that release yourself and pass it with $(name_source_option)."
}

name_source_option() {
    if [[ -n $full ]]; then
        echo "$FULL_BUILD --source PATH"
    else
        echo "$PASS_OMPI_SOURCE"
    fi
}

# unpack_ob1 TARBALL_OR_DIR DEST. ob1 includes a few headers that Open MPI does not install. The
# pattern takes "timer", and "threads" in the series that has it.
unpack_ob1() {
    local parts=(VERSION "$OB1" ompi/peruse opal/include 'opal/mca/t[hi]*')
    mkdir -p "$2"
    if [[ -d $1 ]]; then
        # shellcheck disable=SC2068 # expands the pattern
        (cd "$1" && tar -chf - ${parts[@]}) | tar -C "$2" -xf - --no-same-owner
    else
        tar -C "$2" -xf "$1" --force-local --no-same-owner --strip-components=1 --wildcards \
            --no-wildcards-match-slash "${parts[@]/#/*/}"
    fi 2>/dev/null || die "$BAD_INPUT" "$1 is not an Open MPI source tree or a readable archive of one." \
        "Pass one with $(name_source_option)."
    chmod -R u+w "$2"
}

source_version() {
    awk -F = '{ v[$1] = $2 } END { print v["major"] "." v["minor"] "." v["release"] v["greek"] }' \
        "$1/VERSION"
}

# patch_ob1 TREE VERSION. With any fuzz, patch would put a hook in the wrong branch of an #if where
# a release has only changed the indentation, as the 5.0 series did after 5.0.10.
patch_ob1() {
    local file output
    file=$(patch_for "$2")
    output=$(patch -d "$1" -p1 --forward --batch --no-backup-if-mismatch --fuzz=0 \
        --ignore-whitespace <"$file" 2>&1) ||
        die "$UNSUPPORTED" "patches/${file##*/} does not apply to this source of Open MPI $2" \
            "($(grep -v -m 1 -E '^patching|succeeded' <<<"$output")). Nothing was installed."
}
