/* Loading a database's library when it is first needed, which most commands never do. */
#ifndef AV_LIBRARY_H
#define AV_LIBRARY_H

#include "base/err.h"

typedef struct {
    const char *name;
    void *pointer; /* the address of the function pointer to set */
} av_import;

/* Homebrew keeps these off the search path, and a bare name would be sought in the current folder.
 */
#define AV_HOMEBREW_PLACES(formula, file)                                                          \
    "/opt/homebrew/opt/" formula "/lib/" file, "/usr/local/opt/" formula "/lib/" file

/* From the first of `places` that opens. Both lists end in a zero. The library stays for good. */
AV_MUST_USE bool av_library_load(const char *const *places, const av_import *imports, av_err *err);

#endif
