#include "store/libsqlite.h"

#include "store/library.h"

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

bool av_libsqlite_load(av_err *err)
{
    static const char *const places[] = {PLACES, NULL};
#define IMPORT(name) {"sqlite3_" #name, &av_sqlite.name},
    static const av_import imports[] = {AV_LIBSQLITE_FUNCTIONS(IMPORT){0}};
    static av_library library = {places, imports};

    return av_library_load(&library, err) ||
           av_err_wrap(err, "cannot load " LIBRARY "; install SQLite's library (" PACKAGE ")");
}
