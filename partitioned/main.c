#include "partitioned.h"

int main(int argc, char **argv) {
    return mb_run_either(&mb_partitioned_timing, "conformance", &mb_partitioned_conformance, argc,
                         argv);
}
