/* A database in a temporary file, for the length of a scope. */
#ifndef AV_SCRATCH_H
#define AV_SCRATCH_H

#include "store/db.h"

#include <stdlib.h>
#include <unistd.h>

typedef struct {
    char path[32];
    av_db *db;
} scratch;

static inline scratch scratch_open(void)
{
    scratch s = {"/tmp/av-unit-XXXXXX"};
    av_err err;

    AV_ASSERT(close(mkstemp(s.path)) == 0);
    s.db = av_db_open_sqlite(s.path, &err);
    AV_ASSERT(s.db);
    return s;
}

static inline void scratch_clear(scratch *s)
{
    av_db_close(s->db);
    unlink(s->path);
}

#endif
