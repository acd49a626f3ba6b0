#include "cli/help.h"

#include "base/buf.h"

#include <stdio.h>

enum { COMMAND_WIDTH = 16, FLAG_WIDTH = 28 };

char *av_help_command_line(const av_call *call)
{
    AV_AUTO(av_buf) line = {.max = AV_KIB};

    for (size_t i = 0; i < call->depth; i++)
        av_buf_addf(&line, "%s%s", i > 0 ? " " : "", call->path[i]->name);
    return av_str_dup(av_buf_str(&line));
}

static void print_usage(const av_call *call)
{
    const av_command *command = call->command;
    AV_OWNED(char) *name = av_help_command_line(call);

    printf("\nUsage:\n");
    if (command->run && call->depth > 1)
        printf("  %s [flags]%s%s\n", name, command->args ? " " : "",
               command->args ? command->args : "");
    if (command->commands)
        printf("  %s <command>\n\nCommands:\n", name);
    for (const av_command *const *child = command->commands; child && *child; child++)
        printf("  %-*s %s\n", COMMAND_WIDTH, (*child)->name, (*child)->summary);
    if (command->alias)
        printf("\nAlias: %s\n", command->alias);
}

static bool is_listed(const av_flag *flags, const char *name)
{
    for (const av_flag *flag = flags; flag && flag->name; flag++)
        if (strcmp(flag->name, name) == 0)
            return true;
    return false;
}

static void print_flags(const av_flag *flags, const av_flag *but_not)
{
    for (const av_flag *flag = flags; flag && flag->name; flag++) {
        if (!flag->help || is_listed(but_not, flag->name))
            continue;

        AV_OWNED(char) *form = av_format("--%s %s", flag->name, flag->value ? flag->value : "");
        if (flag->letter)
            printf("  -%c, ", flag->letter);
        else
            printf("      ");
        printf("%-*s %s", FLAG_WIDTH, form, flag->help);
        if (flag->alias)
            printf(" (also --%s)", flag->alias);
        putchar('\n');
    }
}

void av_help_print(const av_call *call)
{
    const av_command *command = call->command;
    av_str examples = av_str_of(command->examples);
    av_str line;

    printf("%s.\n", command->summary);
    if (command->details)
        printf("\n%s\n", command->details);
    print_usage(call);

    printf("\nFlags:\n");
    print_flags(command->flags, NULL);
    for (size_t i = call->depth; i > 0; i--)
        print_flags(call->path[i - 1]->group_flags, command->flags);

    if (examples.len > 0)
        printf("\nExamples:\n");
    while (examples.len > 0 && av_str_next(&examples, '\n', &line))
        printf("  %.*s\n", AV_FMT(line));
}
