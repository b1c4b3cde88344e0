# shellcheck shell=bash
# The next steps that messages name. The driver shows our last line to its own users, who have its
# commands and not this script's.
# shellcheck disable=SC2034

if [[ ${MATCHBENCH_CALLER:-} == driver ]]; then
    readonly FULL_BUILD='matchbench build --full'
    readonly PASS_OMPI_SOURCE='matchbench build --source PATH'
    readonly PASS_UCX_SOURCE='--ucx-source PATH'
    readonly MOVE_PREFIX='set MATCHBENCH_CACHE to'
else
    readonly FULL_BUILD='--full'
    readonly PASS_OMPI_SOURCE='--source'
    readonly PASS_UCX_SOURCE='--source'
    readonly MOVE_PREFIX='give --prefix'
fi
