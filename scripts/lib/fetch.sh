# shellcheck shell=bash
# Gets the source archive of any package into the cache, and checks it.

cache=${MATCHBENCH_CACHE:-${XDG_CACHE_HOME:-${HOME:-$root/build}/.cache}/matchbench}
[[ $cache == /* ]] || cache=$PWD/$cache

sha256_of() {
    sha256sum <"$1" | cut -d ' ' -f 1
}

# check_archive FILE SHA256 ADVICE
check_archive() {
    local actual
    actual=$(sha256_of "$1")
    [[ $actual == "$2" ]] ||
        die "$BAD_INPUT" "bad checksum for $1: its sha256 is $actual, not $2. $3"
}

# Checks an archive that the user supplied, if its name is one that we know.
check_given_archive() {
    local expected
    expected=$(known_checksum "${1##*/}")
    if [[ -n $expected ]]; then
        check_archive "$1" "$expected" "If you changed it on purpose, rename it."
    else
        say "no checksum is known for ${1##*/}; using it as given"
    fi
}

download() {
    if have curl; then
        curl --fail --silent --show-error --location --connect-timeout 20 \
            --speed-limit 1 --speed-time 60 --output "$2" "$1"
    else
        wget --no-verbose --timeout=20 --tries=2 --output-document="$2" "$1"
    fi
}

# Moves a checked download into the cache. The sum beside it covers archives that only apt knew.
keep_archive() {
    archive=$cache/${1##*/}
    sha256_of "$1" >"$1.sha256"
    mv -f "$1.sha256" "$1" "$cache/" || die "$FAILED" "cannot write to $cache"
}

# fetch_source NAME VERSION URL: sets $archive, or returns 1 with the reason in $fetch_error.
# It tries the cache, the distribution's source package and then URL. MATCHBENCH_SOURCE_URL, a
# folder of upstream archives, replaces the last two.
# shellcheck disable=SC2034
fetch_source() {
    local name=$1 version=$2 url=$3 file=${3##*/} expected scratch candidate
    for archive in "$cache/${name}_$version"{,+d*}.orig.tar.{xz,bz2,gz} "$cache/$file"; do
        [[ -f $archive ]] || continue
        expected=$(known_checksum "${archive##*/}")
        [[ -n $expected ]] || expected=$(cat "$archive.sha256" 2>/dev/null) || continue
        check_archive "$archive" "$expected" "Delete it and run this again."
        return
    done

    will_write_in "$cache" 'set MATCHBENCH_CACHE to'
    { mkdir -p "$cache" && scratch=$(mktemp -d "$cache/.fetch.XXXXXX"); } 2>/dev/null ||
        die "$BAD_INPUT" "cannot write to the cache $cache; set MATCHBENCH_CACHE to another folder"
    leftovers+=("$scratch")

    if [[ -n ${MATCHBENCH_SOURCE_URL:-} ]]; then
        url=${MATCHBENCH_SOURCE_URL%/}/$file
    elif have apt-get && logged "$scratch/log" "asking apt for the source of $name $version" \
        apt_source "$name" "$version" "$scratch"; then
        for candidate in "$scratch/${name}_$version"{,+d*}.orig.tar.{xz,bz2,gz}; do
            [[ -f $candidate ]] || continue
            expected=$(known_checksum "${candidate##*/}")
            if [[ -n $expected ]]; then
                check_archive "$candidate" "$expected" "The download was discarded."
            else
                say "${candidate##*/} is not in our checksum list; apt checked it against its signed index"
            fi
            keep_archive "$candidate"
            return
        done
    fi

    expected=$(known_checksum "$file")
    if [[ -z $expected ]]; then
        fetch_error="no checksum is known for $url, so it was not downloaded"
        return 1
    fi
    if ! logged "$scratch/log" "downloading $url" download "$url" "$scratch/$file"; then
        fetch_error="cannot download $url ($(tail -n 1 "$scratch/log"))"
        return 1
    fi
    check_archive "$scratch/$file" "$expected" "The download was discarded."
    keep_archive "$scratch/$file"
}
