# shellcheck shell=bash
# Notes which builds of its libraries a probe fits. The version alone does not say, because other
# options of configure change the layout of the structures.

# define_build NAME FILE: prints a constant for src/probe/guard/builds.h.
define_build() {
    printf 'const mb_build_t %s = {%s, {\n' "$1" "$(stat -L -c %s "$2")"
    od -An -v -tu1 -N 1024 "$2" | sed -E 's/[0-9]+/&,/g'
    echo '}};'
}

sum_files() {
    cat "$@" | cksum
}

# emit_has_changed FILE...: a test for env.sh, which is true once any of them is another build.
emit_has_changed() {
    local file files=
    for file; do
        files+=" $(quote "$file")"
    done
    echo "[ \"\$(cat$files 2>/dev/null | cksum)\" != '$(sum_files "$@")' ]"
}
