/*
 * The files that we add to a native sandbox, such as its /etc/hosts. They are not left to
 * bubblewrap, which would have to wait for the server's CA, and reads the whole mount table again
 * for each file that it mounts.
 */
#ifndef AV_FILES_H
#define AV_FILES_H

#include "sandbox/native/layout.h"

enum { AV_INSIDE_FILES_MAX = 20 };

typedef struct {
    const char *path; /* with no symbolic links */
    av_str contents;
} av_inside_file;

typedef struct {
    av_inside_file items[AV_INSIDE_FILES_MAX];
    size_t count;
} av_inside_files;

bool av_inside_files_has(const av_inside_files *files, const char *path);

/* The first contents for a path stay. */
void av_inside_files_add(av_inside_files *files, const char *path, av_str contents);

/*
 * Where to put a file in place of the host's at `path`. NULL if the host has none, and so no
 * program looks for it; or if a mount shows other files there, which are not ours to replace.
 */
const char *av_inside_path_of(const av_layout *layout, const char *path);

/* Adds one there, if anywhere, and returns the same. */
const char *av_inside_files_replace(av_inside_files *files, const av_layout *layout,
                                    const char *path, av_str contents);

/*
 * For a child that has joined the user namespace of `inside`, once `layout` is built there: joins
 * its mount namespace for good, writes the files, and makes the root read-only. Where the layout
 * shows a file of the host's, ours is mounted over it. If it fails, no command may run. Linux only.
 */
AV_MUST_USE bool av_inside_files_place(const av_inside_files *files, const av_layout *layout,
                                       pid_t inside, av_err *err);

#endif
