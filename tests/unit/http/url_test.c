#include "../unit.h"

#include "http/url.h"

TEST(a_host_has_one_spelling)
{
    static const char *const pairs[][2] = {
        {"API.Example.COM.:443", "api.example.com:443"},
        {"_srv.a-b.test", "_srv.a-b.test:80"},
        {"[2001:DB8:0:0::1]:8", "[2001:db8::1]:8"},
        {"[::ffff:7f00:1]", "127.0.0.1:80"},
        {"192.0.2.1:00080", "192.0.2.1:80"},
    };
    av_authority authority;

    for (size_t i = 0; i < AV_COUNT(pairs); i++) {
        assert_true(av_authority_parse(av_str_of(pairs[i][0]), 80, &authority));
        assert_string_equal(av_authority_format(&authority, 0).text, pairs[i][1]);
    }
}

TEST(bad_hosts_are_refused)
{
    static const char *const bad[] = {
        "",         ".",           "a..b",         "a.b..", "a b",     "a@b",        "a/b",
        "a\\b",     "a%2e",        "a?b",          "a#b",   "a\r",     "a\n",        "a,b",
        "*.a.b",    "\xc3\xa9.fr", "a:",           "a:0",   "a:65536", "a:1:2",      "a:+1",
        "::1",      "[::1",        "[::1]x",       "[a.b]", "127.1",   "2130706433", "0x7f.0.0.01",
        "01.2.3.4", "a.b.9",       "[fe80::1%lo]",
    };
    av_authority authority;

    for (size_t i = 0; i < AV_COUNT(bad); i++)
        if (av_authority_parse(av_str_of(bad[i]), 80, &authority))
            fail_msg("accepted: %s", bad[i]);
    assert_false(av_authority_parse(AV_STR("a\0b"), 80, &authority));
}

TEST(a_host_has_253_bytes_at_most)
{
    char name[AV_HOST_MAX + 1];
    av_authority authority;

    for (size_t i = 0; i < sizeof name; i++)
        name[i] = i % 10 == 9 ? '.' : 'a';
    assert_true(av_authority_parse((av_str){name, AV_HOST_MAX}, 1, &authority));
    assert_false(av_authority_parse((av_str){name, AV_HOST_MAX + 1}, 1, &authority));
}

TEST(urls_come_apart)
{
    AV_AUTO(av_arena) arena = {0};
    AV_AUTO(av_buf) value = {.max = 32};
    av_url url;

    assert_true(av_url_parse(AV_STR("HTTPS://u:p@w@host?xk=1&k=a+b%26&k=2"), &url));
    assert_true(url.tls);
    assert_str(url.userinfo, "u:p@w");
    assert_int_equal(url.authority.port, 443);
    assert_str(av_target_path(av_url_origin_form(&url, &arena)), "/");
    assert_true(av_target_param(url.target, "k", &value));
    assert_str(av_buf_str(&value), "a b&");
    assert_false(av_target_param(url.target, "x", &value));
    assert_false(av_url_parse(AV_STR("http://host#fragment/"), &url));
    assert_false(av_url_parse(AV_STR("/path://host"), &url));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_host_has_one_spelling),
        cmocka_unit_test(bad_hosts_are_refused),
        cmocka_unit_test(a_host_has_253_bytes_at_most),
        cmocka_unit_test(urls_come_apart),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
