#include <string.h>

#include "partitioned.h"

int main(int argc, char **argv) {
    bool checks = false;
    for (int i = 1; i < argc; i++) {
        checks |= strcmp(argv[i], "--conformance") == 0 || strcmp(argv[i], "--conformance=on") == 0;
    }
    return mb_run(checks ? &mb_partitioned_conformance : &mb_partitioned_timing, argc, argv);
}
