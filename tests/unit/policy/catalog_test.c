#include "../unit.h"

#include "policy/catalog.h"

TEST(the_text_alone_tells_which_keys_have_aliases)
{
    AV_OWNED(json_t) *catalog = av_catalog_load();
    size_t found = 0;
    size_t i;
    size_t j;
    json_t *entry;
    json_t *credential;

    json_array_foreach (catalog, i, entry) {
        json_array_foreach (json_object_get(entry, "credentials"), j, credential) {
            if (!json_object_get(credential, "aliases"))
                continue;
            assert_true(av_catalog_may_have_aliases(av_json_str(av_json_get(credential, "key"))));
            found++;
        }
    }
    assert_true(found > 0);
    assert_false(av_catalog_may_have_aliases(AV_STR("ANTHROPIC_API_KEY")));
    assert_false(av_catalog_may_have_aliases(AV_STR("TOKEN")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_text_alone_tells_which_keys_have_aliases),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
