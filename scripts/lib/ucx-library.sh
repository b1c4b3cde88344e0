# shellcheck shell=bash
# Compiles a patched libucp for the UCX that inspect_ucx found. "ucx_info -b" prints that
# installation's config.h, so no configure run is needed and the structures agree.
# shellcheck disable=SC2154

# Tag matching changes little between releases, so one without its own patch gets the newest.
ucx_patch_for() {
    local own=$root/patches/ucx-${1%.*}.patch
    if [[ -f $own ]]; then
        printf '%s\n' "$own"
    else
        printf '%s\n' "$root"/patches/ucx-*.patch | sort -V | tail -n 1
    fi
}

# unpack_ucx TARBALL_OR_DIR DEST
unpack_ucx() {
    mkdir -p "$2"
    if [[ -d $1 ]]; then
        # A git checkout has a link to a submodule that may be absent, which find leaves out.
        (cd "$1" && find -L configure.ac src -type f -print0 | tar --null -T - -chf -) |
            tar -C "$2" -xf - --no-same-owner
    else
        tar -C "$2" -xf "$1" --force-local --no-same-owner --strip-components=1 --wildcards \
            --no-wildcards-match-slash '*/configure.ac' '*/src'
    fi 2>/dev/null || die "$BAD_INPUT" "$1 is not a UCX source tree or a readable archive of one." \
        "Pass the source of UCX $version with $PASS_UCX_SOURCE."
    chmod -R u+w "$2"
}

# prepare_ucx_source DIR
prepare_ucx_source() {
    local dir=$1 found output file
    if [[ -z $source ]]; then
        fetch_source ucx "$version" \
            "https://github.com/openucx/ucx/releases/download/v$version/ucx-$version.tar.gz" ||
            die "$UNSUPPORTED" "no source for UCX $version: $fetch_error." \
                "Get that release yourself and pass it with $PASS_UCX_SOURCE."
        source=$archive
    fi
    unpack_ucx "$source" "$dir"
    found=$(sed -nE 's/^define\(\[ucx_ver_(major|minor|patch)\], *([0-9]+).*/\2/p' \
        "$dir/configure.ac" | paste -sd .)
    [[ $found == "$version" ]] ||
        die "$BAD_INPUT" "$source is ${found:+UCX $found, }not the source of the UCX $version in" \
            "$ucx_libraries. Pass that with $PASS_UCX_SOURCE."
    file=$(ucx_patch_for "$version")
    output=$(patch -d "$dir" -p1 --forward --batch --fuzz=0 --no-backup-if-mismatch <"$file" 2>&1) ||
        die "$UNSUPPORTED" "patches/${file##*/} does not apply to UCX $version" \
            "($(grep -v -m 1 -E '^patching|succeeded' <<<"$output")). Nothing was installed."
}

configure_ucx() {
    local dir=$1 major minor patch template
    IFS=. read -r major minor patch <<<"$version"
    ask_ucx -b | grep '^#define' >"$dir/config.h"
    for template in "$dir"/src/{ucp,uct}/{api,core}/*.[ch].in; do
        [[ -f $template ]] || continue
        sed -e "s/@MAJOR_VERSION@/$major/g; s/@MINOR_VERSION@/$minor/g; s/@PATCH_VERSION@/$patch/g" \
            -e "s/@VERSION@/$version/g; s/@[A-Z_]*@//g" "$template" >"${template%.in}"
    done
}

# Writes one argument a line: ucx.flags for UCX's files and probe.flags for ours.
write_ucx_flags() {
    local dir=$1 extra warnings=(-Wall -Wextra)
    local flags=(-O3 -fPIC -pthread -D_GNU_SOURCE -DHAVE_CONFIG_H "-I$root/include" "-I$root/src")
    read -r -a extra <<<"${MATCHBENCH_PROBE_CFLAGS:-}"
    [[ ${MATCHBENCH_WERROR:-0} != 1 ]] || warnings+=(-Werror)
    printf '%s\n' "${flags[@]}" "-I$dir" "-I$dir/src" "-I$dir/src/ucp" ${extra[@]+"${extra[@]}"} \
        >"$dir/ucx.flags"
    printf '%s\n' "${flags[@]}" "${warnings[@]}" -fvisibility=hidden -isystem "$dir/src" >"$dir/probe.flags"
}

# compile_ucx DIR STAGE: DIR holds the patched source, and what compile_loading made.
compile_ucx() {
    local dir=$1 stage=$2 sources search=--enable-new-dtags mpicc=${CC:-cc}
    compile_all "$dir/objects/probe" "$dir/probe.flags" "$root"/src/probe/ucx/*.c \
        "$root"/src/probe/{clock,recorder,store,loading/ucx_guard}.c "$root"/src/trace/{copies,files,writer}.c \
        "$dir/installed.c" || return
    compile_all "$dir/objects/match" "$dir/probe.flags" "$root"/src/match/{masked,queue,table}.c || return
    # One folder of objects for each of UCX's, because file names repeat between them.
    for sources in "$dir"/src/ucp/{*,*/*}/; do
        compgen -G "$sources*.c" >/dev/null || continue
        compile_all "$dir/objects/$(basename "$sources")" "$dir/ucx.flags" "$sources"*.c || return
    done
    # With a RUNPATH, another UCX on LD_LIBRARY_PATH is not replaced in silence: the guard sees it.
    # A preloaded library enters every program, so it must always find its own.
    [[ $loading != LD_PRELOAD ]] || search=--disable-new-dtags
    "$mpicc" -shared -pthread -o "$stage/lib/libucp.so.0" -Wl,-soname,libucp.so.0 \
        -Wl,--no-undefined "$dir"/objects/*/*.o "$ucx_libraries"/libuc{t,s,m}.so.0 \
        "-Wl,$search" -Xlinker -rpath -Xlinker "$ucx_libraries" -ldl -lm
}
