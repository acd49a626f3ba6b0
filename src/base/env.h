/* Settings from the environment. An empty variable counts as unset. Read before threads start. */
#ifndef AV_ENV_H
#define AV_ENV_H

#include "base/err.h"
#include "base/str.h"

/* NULL if unset. */
const char *av_env(const char *name);

/* 1, t, T, true, True, TRUE and their opposites. */
AV_MUST_USE bool av_parse_bool(av_str text, bool *out);

/* These leave `*out` alone if the variable is unset, and name it if it cannot be parsed. */
AV_MUST_USE bool av_env_bool(const char *name, bool *out, av_err *err);
AV_MUST_USE bool av_env_u64(const char *name, uint64_t min, uint64_t max, uint64_t *out,
                            av_err *err);

#endif
