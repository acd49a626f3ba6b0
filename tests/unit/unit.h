/* cmocka, the headers it needs first, and checks on slices. */
#ifndef AV_UNIT_H
#define AV_UNIT_H

#include "base/str.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TEST(name) static void name(AV_UNUSED void **state)

#define assert_str(slice, expected)                                                                \
    do {                                                                                           \
        av_str actual_ = (slice);                                                                  \
        if (!av_str_is(actual_, expected))                                                         \
            fail_msg("\"%.*s\" is not \"%s\"", AV_FMT(actual_), expected);                         \
    } while (0)

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part))                                                                   \
            fail_msg("\"%s\" lacks \"%s\"", text, part);                                           \
    } while (0)

#endif
