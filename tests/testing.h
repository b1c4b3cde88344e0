/* cmocka needs these before its own header. */
#ifndef MB_TESTING_H
#define MB_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(void **unused __attribute__((unused)))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

#endif
