#include "base/err.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Builds the message apart, so that `cause` and the arguments may point into the old one. */
AV_PRINTF(3, 0)
static void compose(av_err *err, const char *cause, const char *format, va_list args)
{
    char text[sizeof err->message] = "";

    vsnprintf(text, sizeof text, format, args);
    size_t len = strlen(text);
    if (*cause)
        snprintf(text + len, sizeof text - len, ": %s", cause);
    memcpy(err->message, text, sizeof text);
}

void av_err_format(av_err *err, av_err_kind kind, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    compose(err, "", format, args);
    va_end(args);
    err->kind = kind;
}

void av_err_format_errno(av_err *err, const char *format, ...)
{
    int cause = errno;
    va_list args;

    va_start(args, format);
    compose(err, strerror(cause), format, args);
    va_end(args);
    err->kind = cause == ENOENT ? AV_ERR_NOT_FOUND : AV_ERR_FAILED;
}

void av_err_prefix(av_err *err, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    compose(err, err->message, format, args);
    va_end(args);
}
