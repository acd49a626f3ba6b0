/* Loading a database's library when it is first needed, which most commands never do. */
#ifndef AV_LIBRARY_H
#define AV_LIBRARY_H

#include "base/err.h"

typedef struct {
    const char *name;
    void *pointer; /* the address of the function pointer to set */
} av_import;

/* They are off the search path, and a bare name would be sought in the current folder. */
#define AV_HOMEBREW_PLACES(formula, file)                                                          \
    "/opt/homebrew/opt/" formula "/lib/" file, "/usr/local/opt/" formula "/lib/" file

typedef struct {
    const char *const *places; /* the first that opens is used */
    const av_import *imports;  /* both lists end in a zero */
    bool tried, loaded;
    av_err failure;
} av_library;

/* From any thread. It tries once, and the library stays for good. */
AV_MUST_USE bool av_library_load(av_library *library, av_err *err);

#endif
