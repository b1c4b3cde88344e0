# shellcheck shell=bash
# Builds a private, unpatched Open MPI that can take the plugin. Finished steps leave a stamp, so
# an interrupted build resumes.

configure_ompi() {
    local tree=$1 home=$2 version=$3 hwloc=internal libevent=internal ucx=--without-ucx
    has_header hwloc.h && hwloc=external
    has_header event2/event.h && libevent=external
    has_header ucp/api/ucp.h && ucx=--with-ucx
    local flags=("--prefix=$home" "--libdir=$home/lib" --with-devel-headers --disable-mpi-fortran
        --disable-io-romio --without-ofi --without-psm2 --with-pmix=internal "$ucx"
        "--with-hwloc=$hwloc" "--with-libevent=$libevent")
    # An RPATH, unlike a RUNPATH, outranks the site's own Open MPI on LD_LIBRARY_PATH.
    local rpath=-Wl,--disable-new-dtags
    flags+=(--disable-wrapper-runpath "--with-wrapper-ldflags=$rpath" "LDFLAGS=$rpath ${LDFLAGS:-}")
    if [[ $version == 4.* ]]; then
        flags+=(--enable-mpirun-prefix-by-default)
    else
        # From 5.0 on, it links ob1 into the library by default, and ties memheap to ob1's build mode.
        flags+=(--disable-sphinx --with-prrte=internal "--enable-mca-dso=pml-ob1,memheap")
    fi
    # The second library, for the standard ABI, would compile all of the MPI functions again.
    [[ $version == [45].* ]] || flags+=(--disable-standard-abi)
    # shellcheck disable=SC2086 # several words
    cd "$tree" && ./configure "${flags[@]}" ${MATCHBENCH_CONFIGURE_FLAGS:-}
}

unpack_ompi() {
    rm -rf "$2" && mkdir "$2" || return
    if [[ -d $1 ]]; then
        cp -R --preserve=mode,timestamps "$1/." "$2" && chmod -R u+w "$2"
    else
        tar -C "$2" -xf "$1" --force-local --no-same-owner --strip-components=1
    fi
}

# build_step WORK NAME LABEL COMMAND...
build_step() {
    local work=$1 name=$2 label=$3
    shift 3
    if [[ -e $work/$name.done ]]; then
        say "$label: already done"
    elif logged "$work/$name.log" "$label" "$@"; then
        touch "$work/$name.done"
    else
        stop_if_disk_is_full
        tail -n 15 "$work/$name.log" >&2
        die "$FAILED" "the $name step failed; see $work/$name.log. Run this again to resume," \
            "or delete $work to start afresh."
    fi
}

# build_ompi TARBALL_OR_DIR VERSION HOME: HOME appears only when it is complete.
# shellcheck disable=SC2154
build_ompi() {
    local source=$1 version=$2 home=$3 work=$3.partial
    [[ ! -d $source || -x $source/configure ]] || die "$BAD_INPUT" \
        "$source has no configure script; run ./autogen.pl there first, or use a release archive"
    mkdir -p "$work"
    has_header ucp/api/ucp.h ||
        say "UCX's headers are missing (libucx-dev, ucx-devel), so this Open MPI will lack UCX"
    say "building Open MPI $version in $work. This takes about 15 minutes on 2 cores;" \
        "after an interrupt, the same command resumes."
    build_step "$work" unpack "[1/4] unpacking" unpack_ompi "$source" "$work/tree"
    build_step "$work" configure "[2/4] configuring" configure_ompi "$work/tree" "$home" "$version"
    build_step "$work" compile "[3/4] compiling" make -C "$work/tree" -j "$cpus"
    build_step "$work" install "[4/4] installing" make -C "$work/tree" install "DESTDIR=$work/stage"
    # With these, rebuilding the plugin needs neither the archive nor the network.
    unpack_ob1 "$work/tree" "$work/stage$home/share/ob1-source"
    mv -T "$work/stage$home" "$home"
    rm -rf "$work"
}
