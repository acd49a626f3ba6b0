/* The SQLite driver: one connection, in WAL mode, with its statements kept prepared. */
#include "store/driver.h"

#include "base/instance.h"
#include "store/libsqlite.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* AV_DATABASE_MARK, as SQL spells it. */
#define APPLICATION_ID "0x41675674"

enum { BUSY_TIMEOUT_MS = 5000, SCRUB_TIMEOUT_MS = 100 };

typedef struct {
    const char *text;
    sqlite3_stmt *prepared;
} cached_statement;

typedef struct {
    sqlite3 *handle;
    av_durability durability;
    cached_statement *cache; /* bounded by the number of statements in the program */
    size_t cached;
} connection;

static bool failure(const connection *c, av_err *err)
{
    return av_err_set(err, AV_ERR_FAILED, "database error: %s", av_sqlite.errmsg(c->handle));
}

static bool run_script(void *opaque, const char *script, av_err *err)
{
    connection *c = opaque;

    return av_sqlite.exec(c->handle, script, NULL, NULL, NULL) == SQLITE_OK || failure(c, err);
}

static sqlite3_stmt *prepare(connection *c, const char *text)
{
    for (size_t i = 0; i < c->cached; i++)
        if (c->cache[i].text == text)
            return c->cache[i].prepared;

    /* SQLite would number $2 and $1 in order of appearance. It takes ?2 and ?1 at their word. */
    AV_OWNED(char) *native = av_strdup(text);
    for (char *dollar = native; (dollar = strchr(dollar, '$'));)
        *dollar = '?';

    sqlite3_stmt *prepared;
    if (av_sqlite.prepare_v3(c->handle, native, -1, SQLITE_PREPARE_PERSISTENT, &prepared, NULL) !=
        SQLITE_OK)
        return NULL;
    c->cache = av_realloc_array(c->cache, c->cached + 1, sizeof *c->cache);
    c->cache[c->cached++] = (cached_statement){text, prepared};
    return prepared;
}

static int bind_value(sqlite3_stmt *statement, int index, const av_value *value)
{
    const char *bytes = value->bytes.ptr ? value->bytes.ptr : ""; /* a null pointer binds NULL */

    switch (value->type) {
    case AV_VALUE_INT:
        return av_sqlite.bind_int64(statement, index, value->number);
    case AV_VALUE_TEXT:
        return av_sqlite.bind_text64(statement, index, bytes, value->bytes.len, SQLITE_STATIC,
                                     SQLITE_UTF8);
    case AV_VALUE_BLOB:
        return av_sqlite.bind_blob64(statement, index, bytes, value->bytes.len, SQLITE_STATIC);
    default:
        return av_sqlite.bind_null(statement, index);
    }
}

static bool bind_values(sqlite3_stmt *statement, const av_value *values)
{
    int count = 0;

    for (; values[count].type != AV_VALUE_END; count++)
        if (bind_value(statement, count + 1, &values[count]) != SQLITE_OK)
            return false;
    AV_ASSERT(count == av_sqlite.bind_parameter_count(statement));
    return true;
}

static av_value read_value(sqlite3_stmt *statement, int column, av_arena *arena)
{
    int type = av_sqlite.column_type(statement, column);

    if (type == SQLITE_NULL)
        return (av_value){AV_VALUE_NULL};
    if (type == SQLITE_INTEGER)
        return AV_INT(av_sqlite.column_int64(statement, column));

    const char *bytes = av_sqlite.column_blob(statement, column);
    av_str copy =
        av_arena_copy(arena, (av_str){bytes, (size_t)av_sqlite.column_bytes(statement, column)});
    return type == SQLITE_BLOB ? AV_BLOB(copy) : AV_TEXT(copy);
}

static bool read_rows(sqlite3_stmt *statement, av_rows *rows)
{
    int status;

    while ((status = av_sqlite.step(statement)) == SQLITE_ROW) {
        int columns = rows ? av_sqlite.column_count(statement) : 0;
        av_value *row = rows ? av_rows_add(rows, (size_t)columns) : NULL;
        for (int i = 0; i < columns; i++)
            row[i] = read_value(statement, i, &rows->arena);
    }
    return status == SQLITE_DONE;
}

static bool run(void *opaque, av_sql sql, av_rows *rows, av_err *err)
{
    connection *c = opaque;
    sqlite3_stmt *statement = prepare(c, sql.text);

    if (!statement)
        return failure(c, err);
    bool ok = (bind_values(statement, sql.values) && read_rows(statement, rows)) || failure(c, err);
    av_sqlite.reset(statement);
    return ok;
}

static bool begin(void *opaque, av_durability durability, av_err *err)
{
    connection *c = opaque;
    const char *pragma = durability == AV_COMMIT_DURABLE ? "PRAGMA synchronous = FULL"
                                                         : "PRAGMA synchronous = NORMAL";

    if (durability != c->durability && !run_script(c, pragma, err))
        return false;
    c->durability = durability;
    return run(c, AV_SQL("BEGIN IMMEDIATE"), NULL, err);
}

static bool commit(void *opaque, av_err *err)
{
    return run(opaque, AV_SQL("COMMIT"), NULL, err);
}

static void rollback(void *opaque)
{
    connection *c = opaque;

    /* This fails if an error has rolled the transaction back already. */
    av_sqlite.exec(c->handle, "ROLLBACK", NULL, NULL, NULL);
}

/*
 * secure_delete zeroes only the newest copy of a page: older ones stay in the main file and in the
 * log until a checkpoint. Another program's open read can put that off until the next one.
 */
static void scrub(void *opaque)
{
    connection *c = opaque;

    av_sqlite.busy_timeout(c->handle, SCRUB_TIMEOUT_MS);
    av_sqlite.wal_checkpoint_v2(c->handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    av_sqlite.busy_timeout(c->handle, BUSY_TIMEOUT_MS);
}

static void close_connection(void *opaque)
{
    connection *c = opaque;

    for (size_t i = 0; i < c->cached; i++)
        av_sqlite.finalize(c->cache[i].prepared);
    av_sqlite.close(c->handle);
    av_free(c->cache);
    av_free(c);
}

static const av_driver driver = {
    .serial = "INTEGER PRIMARY KEY AUTOINCREMENT",
    .begin = begin,
    .commit = commit,
    .rollback = rollback,
    .scrub = scrub,
    .run = run,
    .run_script = run_script,
    .close = close_connection,
};

/*
 * Reads the header by hand, because SQLite may write to a file that it merely opens. SQLite gives
 * its side files the mode of this one.
 */
static bool claim_file(const char *path, bool *is_new, av_err *err)
{
    AV_AUTO(av_fd) fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    char header[AV_DATABASE_MARK_OFFSET + 4];
    ssize_t got = fd < 0 ? -1 : read(fd, header, sizeof header);

    if (got < 0)
        return av_err_errno(err, "cannot read it");

    av_str start = {header, (size_t)got};
    *is_new = got == 0;
    if (!*is_new && !(av_str_starts(start, AV_STR("SQLite format 3")) &&
                      av_str_is(av_str_after(start, AV_DATABASE_MARK_OFFSET), AV_DATABASE_MARK)))
        return av_err_set(err, AV_ERR_FAILED,
                          "it is not a database of this program, and was left untouched; move it "
                          "away, or set HOME to another folder");
    return fchmod(fd, 0600) == 0 || av_err_errno(err, "cannot close it to other users");
}

/* Before anything is written, since writing to a damaged file spreads the damage. */
static bool check_soundness(connection *c, av_err *err)
{
    AV_AUTO(av_rows) verdict = {0};
    sqlite3_stmt *check = NULL;
    bool ran =
        av_sqlite.prepare_v2(c->handle, "PRAGMA quick_check(1)", -1, &check, NULL) == SQLITE_OK &&
        read_rows(check, &verdict);
    int code = av_sqlite.errcode(c->handle);

    if (!ran)
        failure(c, err);
    av_sqlite.finalize(check);
    if (!ran && code != SQLITE_CORRUPT && code != SQLITE_NOTADB)
        return false;
    if (ran && verdict.count == 1 && av_str_is(verdict.at[0][0].bytes, "ok"))
        return true;
    av_sqlite.db_config(c->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    return av_err_set(err, AV_ERR_FAILED,
                      "it is damaged, and was left untouched; move it away and restore a backup");
}

static bool configure(connection *c, bool is_new, av_err *err)
{
    av_sqlite.busy_timeout(c->handle, BUSY_TIMEOUT_MS);
    av_sqlite.db_config(c->handle, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);

    /* The mark goes in before WAL mode starts, so that it is always in the main file. */
    return (is_new ? run_script(c, "PRAGMA application_id = " APPLICATION_ID, err)
                   : check_soundness(c, err)) &&
           run_script(c,
                      "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
                      "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"
                      "PRAGMA trusted_schema = OFF; PRAGMA temp_store = MEMORY;"
                      "PRAGMA journal_size_limit = 8388608",
                      err);
}

static av_db *open_file(const char *path, av_err *err)
{
    bool is_new;

    if (!av_libsqlite_load(err) || !claim_file(path, &is_new, err))
        return NULL;

    /* Counting allocations takes a global lock. This has no effect once SQLite has started. */
    av_sqlite.config(SQLITE_CONFIG_MEMSTATUS, 0);

    connection *c = AV_NEW(connection);
    int status =
        av_sqlite.open_v2(path, &c->handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    if (status == SQLITE_OK ? configure(c, is_new, err) : failure(c, err))
        return av_db_adopt(&driver, c, err);
    close_connection(c);
    return NULL;
}

av_db *av_db_open_sqlite(const char *path, av_err *err)
{
    av_db *db = open_file(path, err);

    if (!db)
        av_err_prefix(err, "cannot use %s", path);
    return db;
}
