#include "sandbox/workspace/git_config.h"

#include "base/buf.h"

/* The end of the text reads as the end of a line. */
static char next_char(av_str *rest)
{
    if (rest->len == 0 || av_str_skip(rest, AV_STR("\r\n")))
        return '\n';
    return av_str_take_most(rest, 1).ptr[0];
}

static void skip_line(av_str *rest)
{
    while (next_char(rest) != '\n')
        continue;
}

static av_str take_name(av_str *rest)
{
    size_t length = 0;

    while (length < rest->len && (av_is_alnum(rest->ptr[length]) || rest->ptr[length] == '-'))
        length++;
    return av_str_take_most(rest, length);
}

static void skip_subsection(av_str *rest)
{
    bool quoted = false;

    for (char c = next_char(rest); c != '\n' && (quoted || c != ']'); c = next_char(rest)) {
        if (c == '\\')
            next_char(rest);
        else if (c == '"')
            quoted = !quoted;
    }
}

static void add_escaped(av_buf *value, char c)
{
    static const char letters[] = "ntb";

    if (av_is_one_of(c, letters))
        av_buf_add_char(value, "\n\t\b"[strchr(letters, c) - letters]);
    else if (c != '\n')
        av_buf_add_char(value, c);
}

static const char *take_value(av_str *rest, av_arena *arena)
{
    AV_AUTO(av_buf) value = {.max = rest->len};
    size_t kept = 0; /* blanks count only if something follows them */
    bool quoted = false;

    for (char c = next_char(rest); c != '\n'; c = next_char(rest)) {
        if (!quoted && av_is_one_of(c, "#;")) {
            skip_line(rest);
            break;
        }
        if (!quoted && av_is_one_of(c, " \t\r")) {
            if (value.len > 0)
                av_buf_add_char(&value, c);
            continue;
        }
        if (c == '\\')
            add_escaped(&value, next_char(rest));
        else if (c == '"')
            quoted = !quoted;
        else
            av_buf_add_char(&value, c);
        kept = value.len;
    }
    return av_arena_copy(arena, av_str_head(av_buf_str(&value), kept)).ptr;
}

bool av_git_config_next(av_git_config *config, av_arena *arena)
{
    av_str *rest = &config->rest;

    while (rest->len > 0 && !av_is_alpha(rest->ptr[0])) {
        char c = next_char(rest);

        if (c == '[') {
            config->section = take_name(rest);
            config->in_subsection = !av_str_starts(*rest, AV_STR("]"));
            skip_subsection(rest);
        } else if (av_is_one_of(c, "#;")) {
            skip_line(rest);
        }
    }
    config->name = take_name(rest);
    while (av_str_skip(rest, AV_STR(" ")) || av_str_skip(rest, AV_STR("\t")))
        continue;
    config->value = av_str_skip(rest, AV_STR("=")) ? take_value(rest, arena) : "";
    return config->name.len > 0;
}

bool av_git_config_is(const av_git_config *config, const char *section, const char *name)
{
    return av_str_is_nocase(config->section, section) && av_str_is_nocase(config->name, name);
}

bool av_git_config_includes(const av_git_config *config)
{
    return av_git_config_is(config, "include", "path") ||
           av_git_config_is(config, "includeIf", "path");
}
