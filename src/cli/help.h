/* Help pages, made from the command table. */
#ifndef AV_HELP_H
#define AV_HELP_H

#include "cli/command.h"

/* For the command that `call` has reached, on stdout. */
void av_help_print(const av_call *call);

/* The words that lead to it, such as "agent-vault vault list". */
AV_MUST_USE char *av_help_command_line(const av_call *call);

#endif
