# shellcheck shell=bash
# Downloads a Debian or Ubuntu source package without root, through private apt state.

# The Debian releases that hold the versions we test on, tried after the system's own release.
readonly DEBIAN_SUITES='bookworm trixie'

# Rewrites the system's entries for its own release as deb-src entries in DIR, so that its mirror
# and keys are used and third-party repositories are left alone. SUITES replaces the suite.
derive_apt_sources() {
    local dir=$1 suites=$2 own file list parts count=0
    own="^($(os_release VERSION_CODENAME)|stable|oldstable|testing|unstable|sid)(-updates)?\$"
    eval "$(apt-config shell list Dir::Etc::sourcelist/f parts Dir::Etc::sourceparts/d)"
    for file in "$list" "$parts"/*.list; do
        [[ -r $file ]] || continue
        awk -v own="$own" -v suites="$suites" '
            $1 == "deb" && / (main|universe)( |$)/ {
                at = 2
                if ($2 ~ /^\[/) { while (at < NF && $at !~ /\]$/) at++; at++ }
                if ($(at + 1) !~ own) next
                $1 = "deb-src"
                n = split(suites == "" ? $(at + 1) : suites, wanted, " ")
                for (i = 1; i <= n; i++) { $(at + 1) = wanted[i]; print }
            }' "$file"
    done | sort -u >"$dir/derived.list"
    for file in "$parts"/*.sources; do
        [[ -r $file ]] || continue
        awk -v own="$own" -v suites="$suites" -v RS= -F '\n' '
            /Components:[^\n]* (main|universe)/ {
                stanza = ""; keep = 0
                for (i = 1; i <= NF; i++) {
                    line = $i
                    if (line ~ /^Types:/) line = "Types: deb-src"
                    if (line ~ /^Suites:/) {
                        split(line, words, " "); keep = words[2] ~ own
                        if (suites != "") line = "Suites: " suites
                    }
                    stanza = stanza line "\n"
                }
                if (keep) print stanza
            }' "$file" >"$dir/derived$count.sources"
        count=$((count + 1))
    done
}

# apt_source NAME VERSION DIR: leaves NAME_VERSION.orig.tar.* in DIR, which must be scratch space.
# Where Debian has taken files out of a release, VERSION gains a suffix such as +ds.
apt_source() (
    local name=$1 version=$2 dir=$3 suites found
    cd "$dir" || return
    mkdir -p parts lists/partial cache
    # The system's hooks would clean and refresh the system's caches.
    printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >apt.conf
    local private=(-c apt.conf -o Dir::Etc::sourcelist=/dev/null -o "Dir::Etc::sourceparts=$dir/parts"
        -o "Dir::State::lists=$dir/lists" -o "Dir::Cache=$dir/cache" -o Dir::State::status=/dev/null
        -o Acquire::Retries=1 -o Acquire::http::Timeout=20)
    for suites in '' "$DEBIAN_SUITES"; do
        [[ -z $suites || $(os_release ID) == debian ]] || break
        derive_apt_sources parts "$suites"
        # One unreachable repository must not hide what the others hold.
        apt-get "${private[@]}" update || true
        found=$(apt-cache "${private[@]}" showsrc --only-source "$name" |
            sed -nE "s/^Version: (([0-9]+:)?${version//./\\.}(\+(ds|dfsg)[0-9.]*)?-.*)/\1/p" | tail -n 1)
        if [[ -n $found ]]; then
            apt-get "${private[@]}" source --download-only --only-source "$name=$found"
            return
        fi
    done
    return 1
)
