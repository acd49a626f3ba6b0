#include "store/libsqlite.h"

#include "store/library.h"

#include <pthread.h>

#ifdef __APPLE__
#define LIBRARY "libsqlite3.0.dylib"
#define PACKAGE "brew install sqlite"
#define PLACES AV_HOMEBREW_PLACES("sqlite", LIBRARY)
#else
#define LIBRARY "libsqlite3.so.0"
#define PACKAGE "libsqlite3-0 on Debian and Ubuntu"
#define PLACES LIBRARY
#endif

av_libsqlite av_sqlite;

static bool loaded;
static av_err failure;

static void load(void)
{
    static const char *const places[] = {PLACES, NULL};
#define IMPORT(name) {"sqlite3_" #name, &av_sqlite.name},
    static const av_import imports[] = {AV_LIBSQLITE_FUNCTIONS(IMPORT){0}};

    loaded = av_library_load(places, imports, &failure);
}

bool av_libsqlite_load(av_err *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load);
    return loaded ||
           av_err_set(err, AV_ERR_FAILED,
                      "cannot load " LIBRARY "; install SQLite's library (" PACKAGE "): %s",
                      failure.message);
}
