# shellcheck shell=bash
# The UCX probe: a patched libucp on top of the installed UCX's own transports. "ucx_info -b" prints
# that installation's config.h, so no configure run is needed and the structures agree.
# probe-kinds.sh says what a kind defines.
# shellcheck disable=SC2034,SC2154

probe_preference["ucx"]=2
probe_pml["ucx"]=ucx
probe_folder["ucx"]=ucx
probe_variables["ucx"]=MATCHBENCH_UCX_ONE_BUCKET

# Sets $version, and $ucx_libraries to the folder of the installed libuct.
inspect_ucx() {
    have ucx_info || die "$UNSUPPORTED" "the UCX probe needs the ucx_info of your MPI's UCX on PATH"
    version=$(ucx_info -v | sed -nE 's/^# (UCT |Library )?[Vv]ersion[:=]? ?([0-9]+\.[0-9]+\.[0-9]+).*/\2/p' |
        head -n 1)
    [[ -n $version ]] || die "$UNSUPPORTED" "ucx_info -v names no version"
    ucx_patch=$root/patches/ucx-${version%.*}.patch
    # Tag matching changes little between releases, so the newest patch is worth trying.
    [[ -f $ucx_patch ]] || ucx_patch=$(printf '%s\n' "$root"/patches/ucx-*.patch | sort -V | tail -n 1)
    ucx_libraries=$(ldd "$(command -v ucx_info)" | sed -n 's|.*libuct\.so\.0 => \(.*\)/libuct\.so\.0 .*|\1|p')
    [[ -n $ucx_libraries ]] || die "$UNSUPPORTED" "ucx_info does not use a shared libuct"
}

# The build needs only UCX, but the probe is of use only under an Open MPI with pml ucx.
ucx_fits() {
    local ompi_info
    [[ -n $mpicc ]] || die "$UNSUPPORTED" "found no mpicc. Name one with --mpicc."
    [[ -n $(ompi_version_of "$mpicc") ]] ||
        die "$UNSUPPORTED" "$mpicc is not Open MPI's, and the probe needs Open MPI"
    ompi_info=$(tool_beside "$mpicc" ompi_info) || die "$UNSUPPORTED" "there is no ompi_info beside $mpicc"
    # The variable overrides a site's file that excludes pml ucx, as Debian's does.
    [[ -f $(component_folder "$ompi_info")/mca_pml_ucx.so ||
        $(OMPI_MCA_pml=ucx "$ompi_info" --parsable 2>/dev/null) == *mca:pml:ucx:* ]] ||
        die "$UNSUPPORTED" "the Open MPI of $mpicc was built without UCX"
    inspect_ucx
    echo "UCX $version in $ucx_libraries, checksum $(cksum <"$ucx_libraries/libuct.so.0")"
}

# prepare_ucx_source DIR
prepare_ucx_source() {
    local dir=$1 found output
    if [[ -z $source ]]; then
        fetch_source ucx "$version" \
            "https://github.com/openucx/ucx/releases/download/v$version/ucx-$version.tar.gz" ||
            die "$UNSUPPORTED" "no source for UCX $version: $fetch_error." \
                "Get that release yourself and pass it with --source."
        source=$archive
    fi
    mkdir -p "$dir"
    if [[ -d $source ]]; then
        tar -C "$source" -chf - configure.ac src | tar -C "$dir" -xf - --no-same-owner
    else
        tar -C "$dir" -xf "$source" --force-local --no-same-owner --strip-components=1
    fi 2>/dev/null || die "$BAD_INPUT" "$source is not a UCX source tree or a readable archive of one"
    found=$(sed -nE 's/^define\(\[ucx_ver_(major|minor|patch)\], *([0-9]+).*/\2/p' \
        "$dir/configure.ac" 2>/dev/null | paste -sd .) || true
    [[ $found == "$version" ]] ||
        die "$BAD_INPUT" "$source is ${found:+UCX $found, }not the source of the installed UCX $version"
    chmod -R u+w "$dir"
    output=$(patch -d "$dir" -p1 --forward --batch --fuzz=0 --no-backup-if-mismatch <"$ucx_patch" 2>&1) ||
        die "$UNSUPPORTED" "patches/${ucx_patch##*/} does not apply to UCX $version" \
            "($(grep -v -m 1 -E '^patching|succeeded' <<<"$output")). Nothing was installed."
}

configure_ucx() {
    local dir=$1 major minor patch template
    IFS=. read -r major minor patch <<<"$version"
    ucx_info -b | grep '^#define' >"$dir/config.h"
    for template in "$dir"/src/{ucp,uct}/{api,core}/*.[ch].in; do
        [[ -f $template ]] || continue
        sed -e "s/@MAJOR_VERSION@/$major/g; s/@MINOR_VERSION@/$minor/g; s/@PATCH_VERSION@/$patch/g" \
            -e "s/@VERSION@/$version/g; s/@[A-Z_]*@//g" "$template" >"${template%.in}"
    done
}

compile_ucx() {
    local dir=$1 stage=$2 sources extra warnings=(-Wall -Wextra) mpicc=${CC:-cc}
    local flags=(-O3 -fPIC -pthread -D_GNU_SOURCE -DHAVE_CONFIG_H "-I$root/include" "-I$root/src")
    read -r -a extra <<<"${MATCHBENCH_PROBE_CFLAGS:-}"
    [[ ${MATCHBENCH_WERROR:-0} != 1 ]] || warnings+=(-Werror)
    printf '%s\n' "${flags[@]}" "-I$dir" "-I$dir/src" ${extra[@]+"${extra[@]}"} >"$dir/ucx.flags"
    printf '%s\n' "${flags[@]}" "${warnings[@]}" -fvisibility=hidden >"$dir/probe.flags"
    compile_all "$dir/objects/probe" "$dir/probe.flags" "$root"/src/probe/ucx/*.c \
        "$root/src/probe/clock.c" || return
    # One folder of objects for each of UCX's, because file names repeat between them.
    for sources in "$dir"/src/ucp/{*,*/*}/; do
        compgen -G "$sources*.c" >/dev/null || continue
        compile_all "$dir/objects/$(basename "$sources")" "$dir/ucx.flags" "$sources"*.c || return
    done
    mkdir -p "$stage/lib" &&
        "$mpicc" -shared -pthread -o "$stage/lib/libucp.so.0" -Wl,-soname,libucp.so.0 \
            -Wl,--no-undefined "$dir"/objects/*/*.o "$ucx_libraries"/libuc{t,s,m}.so.0 \
            -Xlinker -rpath -Xlinker "$ucx_libraries" -ldl -lm
}

ucx_build() {
    local scratch stage status=0
    inspect_ucx
    scratch=$(mktemp -d)
    leftovers+=("$scratch")
    prepare_ucx_source "$scratch/source"
    configure_ucx "$scratch/source"
    lock_prefix "$prefix"
    make_stage ucx
    logged "$scratch/log" "compiling the probe for UCX $version" \
        compile_ucx "$scratch/source" "$stage" || status=$?
    if ((status != 0)); then
        tail -n 20 "$scratch/log" >&2
        die "$FAILED" "the UCX probe did not compile. Nothing was installed."
    fi
    LD_BIND_NOW=1 LD_PRELOAD=libucp.so.0 LD_LIBRARY_PATH=$stage/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
        UCX_TLS=self ucx_info -w -u t >"$scratch/log" 2>&1 ||
        die "$UNSUPPORTED" "UCX $version does not run on the probe, so nothing was installed."
    ucx_load >"$stage/env.sh"
    install_stage "$stage" ucx
    say "built the probe for UCX $version. To use it: . $(quote "$prefix/ucx/env.sh")"
}

ucx_load() {
    local library=$ucx_libraries/libuct.so.0
    cat <<END
# Written by scripts/build-probe --ucx. Source it, and pml ucx runs on the probe.
if [ "\$(cksum 2>/dev/null <$(quote "$library"))" != '$(cksum <"$library")' ]; then
    echo "matchbench: the UCX probe is stale: UCX has changed since it was built for $version." \\
        "Rerun scripts/build-probe --ucx." >&2
    return $UNSUPPORTED
else
END
    emit_selection ucx
    emit_prepend LD_LIBRARY_PATH "$prefix/ucx/lib"
    echo 'fi'
}

ucx_unload() {
    remove_probe_library ucx LD_LIBRARY_PATH
}
