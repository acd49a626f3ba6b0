#include "store/libpq.h"

#include "store/library.h"

#ifdef __APPLE__
#define LIBRARY "libpq.5.dylib"
#define PACKAGE "brew install libpq"
#define PLACES AV_HOMEBREW_PLACES("libpq", LIBRARY)
#else
#define LIBRARY "libpq.so.5"
#define PACKAGE "libpq5 on Debian and Ubuntu"
#define PLACES LIBRARY
#endif

av_libpq av_pq;

bool av_libpq_load(av_err *err)
{
    static const char *const places[] = {PLACES, NULL};
#define IMPORT(name) {"PQ" #name, &av_pq.name},
    static const av_import imports[] = {AV_LIBPQ_FUNCTIONS(IMPORT){0}};
    static av_library library = {places, imports};

    return av_library_load(&library, err) ||
           av_err_wrap(err,
                       "cannot load " LIBRARY
                       ", version 14 or later; install PostgreSQL's client library (" PACKAGE ")");
}
