#include "base/env.h"

#include <inttypes.h>
#include <stdlib.h>

const char *av_env(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

bool av_parse_bool(av_str text, bool *out)
{
    static const char *const spellings[][2] = {
        {"0", "1"}, {"f", "t"}, {"F", "T"}, {"false", "true"}, {"False", "True"}, {"FALSE", "TRUE"},
    };

    for (size_t i = 0; i < AV_COUNT(spellings); i++) {
        if (av_str_is(text, spellings[i][0]) || av_str_is(text, spellings[i][1])) {
            *out = av_str_is(text, spellings[i][1]);
            return true;
        }
    }
    return false;
}

bool av_env_bool(const char *name, bool *out, av_err *err)
{
    const char *text = av_env(name);

    if (text && !av_parse_bool(av_str_of(text), out))
        return av_err_set(err, AV_ERR_INVALID, "%s must be true or false", name);
    return true;
}

bool av_env_u64(const char *name, uint64_t min, uint64_t max, uint64_t *out, av_err *err)
{
    const char *text = av_env(name);
    uint64_t value;

    if (!text)
        return true;
    if (!av_str_to_u64(av_str_of(text), max, &value) || value < min)
        return av_err_set(err, AV_ERR_INVALID,
                          "%s must be a whole number from %" PRIu64 " to %" PRIu64, name, min, max);
    *out = value;
    return true;
}
