/* How servers may read a request's path, where that differs from how we match it. */
#ifndef AV_PATH_H
#define AV_PATH_H

#include "base/str.h"

/* Whether an upstream might resolve this path, as sent, to a place outside its own prefix. */
bool av_path_may_escape(av_str raw_path);

/*
 * Whether `agrees` holds for each other reading of the path: without ;parameters, decoded more
 * than once, ended at a decoded ?, # or NUL, with slashes merged, and any of those together.
 */
bool av_path_readings_agree(av_str raw_path, bool (*agrees)(void *user, av_str decoded),
                            void *user);

#endif
