/* Results, on stdout. All but av_print_raw make their text printable: a server wrote some of it. */
#ifndef AV_OUTPUT_H
#define AV_OUTPUT_H

#include "base/json.h"
#include "cli/command.h"

/* Each adds a line end. */
void av_print(const char *format, ...) AV_PRINTF(1, 2);
void av_print_success(const char *format, ...) AV_PRINTF(1, 2);

void av_print_raw(av_str bytes);

/* A string member of a reply, or "". */
const char *av_member(const json_t *object, const char *name);

/* Lists of columns end with {0}. */
typedef struct {
    const char *title;
    const char *member;    /* of each row; NULL if the rows are strings themselves */
    const char *otherwise; /* for a row that lacks it; NULL for nothing */
} av_column;

/* Prints `if_empty` in place of a table without rows. */
void av_print_table(const json_t *rows, const av_column *columns, const char *if_empty);

/* The flag that skips av_confirm. */
#define AV_FLAG_YES                                                                                \
    {                                                                                              \
        "yes", NULL, "Do not ask for confirmation"                                                 \
    }

/*
 * Asks for `expected` to be typed, or for a yes if that is NULL. When the user declines, it prints
 * "Aborted." and still succeeds.
 */
AV_MUST_USE bool av_confirm(const av_call *call, const char *question, const char *expected,
                            bool *confirmed, av_err *err);

#endif
