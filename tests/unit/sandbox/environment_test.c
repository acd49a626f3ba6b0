#include "../unit.h"

#include "sandbox/environment.h"

static av_arena arena;
static av_err err;

static const char *value_of(const av_vector *list, const char *name)
{
    const char *entry = av_variables_find(list->items, av_str_of(name));

    return entry ? entry + strlen(name) + 1 : "(unset)";
}

static av_placeholders placeholders_of(const char *services_json)
{
    AV_OWNED(json_t) *list = av_json_parse(av_str_of(services_json), &err);
    size_t count = json_array_size(list);
    av_service *services = AV_ARENA_NEW(&arena, av_service, count);

    assert_non_null(list);
    for (size_t i = 0; i < count; i++)
        assert_true(av_service_parse(json_array_get(list, i), &arena, &services[i], &err));
    return av_placeholders_of(services, count, &arena);
}

#define BEARER(key, more)                                                                          \
    "{\"host\":\"a.test\",\"auth\":{\"type\":\"bearer\",\"token\":\"" key "\"}" more "}"
#define DISABLED ",\"enabled\":false"
#define SUBSTITUTING(key) ",\"substitutions\":[{\"key\":\"" key "\",\"placeholder\":\"own.one\"}]"

TEST(each_key_of_an_enabled_service_has_a_placeholder)
{
    av_placeholders found = placeholders_of(
        "[" BEARER("A_KEY", "") "," BEARER("A_KEY", DISABLED) "," BEARER("OFF", DISABLED) "]");

    assert_int_equal(found.variables.count, 1);
    assert_string_equal(value_of(&found.variables, "A_KEY"), "__a_key__");
}

TEST(a_substitution_brings_its_own_placeholder)
{
    av_placeholders found =
        placeholders_of("[" BEARER("A", "") "," BEARER("B", SUBSTITUTING("A")) "]");

    assert_string_equal(value_of(&found.variables, "A"), "own.one");
    assert_string_equal(value_of(&found.variables, "B"), "__b__");
}

TEST(a_name_that_steers_programs_gets_no_placeholder)
{
    static const char *const names[] = {
        "PATH",
        "HOME",
        "LD_PRELOAD",
        "PYTHONPATH",
        "NODE_OPTIONS",
        "BASH_ENV",
        "TERM",
        "HTTPS_PROXY",
        "SSL_CERT_FILE",
        "AGENT_VAULT_TOKEN",
        "GIT_CONFIG_GLOBAL",
    };

    for (size_t i = 0; i < AV_COUNT(names); i++) {
        const char *json = av_arena_format(&arena, "[" BEARER("%s", "") "]", names[i]);

        assert_int_equal(placeholders_of(json).variables.count, 0);
    }
    assert_int_equal(placeholders_of("[" BEARER("NODE_AUTH_TOKEN", "") "]").variables.count, 1);
}

TEST(a_process_inherits_all_but_what_we_manage)
{
    av_placeholders keys = placeholders_of("[" BEARER("KEY", "") "]");
    av_vector list = av_environment_for_command(
        AV_WORDS("A=1", "A=2", "KEY=real", "KEY=again", "all_proxy=x", "https_proxy=x",
                 "AGENT_VAULT_MASTER_PASSWORD=x", "AGENT_VAULT_SMTP_PASSWORD=x"),
        &(av_vector){0}, &keys, false, &arena);

    assert_int_equal(list.count, 2);
    assert_string_equal(value_of(&list, "A"), "1");
    assert_string_equal(value_of(&list, "KEY"), "__key__");
}

TEST(a_sandbox_gets_only_what_is_asked_for_and_never_a_brokered_key)
{
    const char *const *host =
        AV_WORDS("TERM=vt100", "LC_X=x", "A=1", "B=2", "KEY=real", "OFF=real");
    av_placeholders keys = placeholders_of("[" BEARER("KEY", "") "," BEARER("OFF", DISABLED) "]");
    av_vector requested = {.arena = &arena};

    for (const char *const *text = AV_WORDS("A", "C=x=y", "KEY", "OFF", "ABSENT"); *text; text++)
        assert_true(av_environment_request(&requested, *text, host, &err));

    av_vector list = av_environment_for_command(host, &requested, &keys, true, &arena);
    assert_int_equal(list.count, 4);
    assert_string_equal(value_of(&list, "TERM"), "vt100");
    assert_string_equal(value_of(&list, "A"), "1");
    assert_string_equal(value_of(&list, "C"), "x=y");
    assert_string_equal(value_of(&list, "KEY"), "__key__");
}

TEST(a_bad_request_is_refused_without_showing_its_value)
{
    static const char *const texts[] = {
        "",
        "=secret",
        "1A=secret",
        "sk-secret",
        "A B=secret",
        "HTTPS_PROXY=secret",
        "AGENT_VAULT_NO_FIREWALL=secret",
    };
    av_vector requested = {.arena = &arena};

    for (size_t i = 0; i < AV_COUNT(texts); i++) {
        assert_false(av_environment_request(&requested, texts[i], NULL, &err));
        assert_null(strstr(err.message, "secret"));
    }
    for (int i = 0; i <= 256; i++)
        assert_int_equal(
            av_environment_request(&requested, av_arena_format(&arena, "V%d=", i), NULL, &err),
            i < 256);
}

TEST(the_proxy_url_encodes_its_user_and_brackets_ipv6)
{
    av_access access = {"a:b@c/", "dev", "http://[::1]:1", {"::1", 2, true}, "/ca", "/bundle"};
    av_vector list = av_environment_for_access(&access, &arena);

    assert_string_equal(value_of(&list, "https_proxy"), "http://a%3Ab%40c%2F:dev@[::1]:2");
    assert_string_equal(value_of(&list, "NO_PROXY"), "localhost,127.0.0.1,::1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_key_of_an_enabled_service_has_a_placeholder),
        cmocka_unit_test(a_substitution_brings_its_own_placeholder),
        cmocka_unit_test(a_name_that_steers_programs_gets_no_placeholder),
        cmocka_unit_test(a_process_inherits_all_but_what_we_manage),
        cmocka_unit_test(a_sandbox_gets_only_what_is_asked_for_and_never_a_brokered_key),
        cmocka_unit_test(a_bad_request_is_refused_without_showing_its_value),
        cmocka_unit_test(the_proxy_url_encodes_its_user_and_brackets_ipv6),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);

    av_arena_clear(&arena);
    return failures;
}
