/* The file tree that a native sandbox sees, as plain data. Making it reads the file system. */
#ifndef AV_LAYOUT_H
#define AV_LAYOUT_H

#include "sandbox/plan.h"

#define AV_OWN_FOLDER "/run/agent-vault"

enum { AV_VIEWS_MAX = 1024 };

typedef enum {
    AV_VIEW_SYSTEM, /* read-only, with no more rights than anyone has */
    AV_VIEW_READ,
    AV_VIEW_WRITE,
    AV_VIEW_EMPTY,  /* a writable folder that ends with the run */
    AV_VIEW_LINK,   /* `source` is its text */
    AV_VIEW_MASKED, /* a file that cannot be opened */
} av_view_kind;

typedef struct {
    av_view_kind kind;
    const char *source, *target;
    bool if_hidden; /* needless where another view shows the host's files */
} av_view;

typedef struct {
    const av_plan *plan;
    av_arena *arena;
    av_view *views; /* once made: each after those that it lies in */
    size_t count;
    bool overflow;
} av_layout;

/* `agent_dir` is a folder to show as the plan's `agent_dir`, or NULL. */
AV_MUST_USE bool av_layout_make(const av_plan *plan, const char *agent_dir, av_arena *arena,
                                av_layout *out, av_err *err);

/* The innermost view that holds `path`. NULL if there is none, or it is empty. */
const av_view *av_layout_view_of(const av_layout *layout, const char *path);

static inline bool av_layout_shows(const av_layout *layout, const char *path)
{
    return av_layout_view_of(layout, path) != NULL;
}

/* For toolchain.c. */
void av_layout_add(av_layout *layout, av_view view);

/* Adds what the command and the programs on PATH need in order to run. */
void av_layout_add_tools(av_layout *layout);

#endif
