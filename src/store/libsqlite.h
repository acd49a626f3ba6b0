/*
 * SQLite, loaded when it is first needed. Linking it would load it and libm at the start of every
 * command. Private to store/.
 */
#ifndef AV_LIBSQLITE_H
#define AV_LIBSQLITE_H

#include "base/err.h"

#include <sqlite3.h>

// clang-format off
#define AV_LIBSQLITE_FUNCTIONS(X)                                                                  \
    X(bind_blob64) X(bind_int64) X(bind_null) X(bind_parameter_count) X(bind_text64)               \
    X(busy_timeout) X(close) X(column_blob) X(column_bytes) X(column_count) X(column_int64)        \
    X(column_type) X(config) X(db_config) X(errcode) X(errmsg) X(exec) X(finalize) X(open_v2)      \
    X(prepare_v2) X(prepare_v3) X(reset) X(step) X(wal_checkpoint_v2)
// clang-format on

/* av_sqlite.step is sqlite3_step, and so on, once av_libsqlite_load has succeeded. */
typedef struct {
#define AV_LIBSQLITE_MEMBER(name) __typeof__(sqlite3_##name) *(name);
    AV_LIBSQLITE_FUNCTIONS(AV_LIBSQLITE_MEMBER)
} av_libsqlite;
extern av_libsqlite av_sqlite;

AV_MUST_USE bool av_libsqlite_load(av_err *err);

#endif
