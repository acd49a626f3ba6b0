#include "policy/scrub.h"

enum { MASK = '*', TEXT_MAX = 128 * 1024 * 1024 };

/* `in` is copied behind what waits only if something does, or must be masked. */
static void take_in(av_scrub *scrub, av_str *in)
{
    scrub->text.max = TEXT_MAX;
    AV_ASSERT(av_buf_put(&scrub->text, av_str_take_most(in, in->len)));
}

/* Places are counted back from the end of the input. What has gone already cannot be masked. */
static void mask(av_scrub *scrub, size_t from_end, size_t len)
{
    size_t gone = from_end - AV_MIN(from_end, scrub->text.len);

    memset(scrub->text.ptr + scrub->text.len - (from_end - gone), MASK, len - AV_MIN(len, gone));
    scrub->found = true;
}

/* Masks whole needles, even overlapping ones. Returns how much of the end is telling. */
static size_t scan(av_scrub *scrub, av_str *in)
{
    AV_AUTO(av_buf) joined = av_buf_move(&scrub->unfinished);
    av_str raw = *in;
    size_t unfinished = 0;
    size_t telling = 0;
    av_sighting seen;

    if (joined.len > 0) {
        AV_ASSERT(av_buf_put(&joined, *in));
        raw = av_buf_str(&joined);
    }
    for (size_t from = 0; av_needles_find(scrub->needles, raw, from, &seen);
         from = seen.start + 1) {
        size_t from_end = raw.len - seen.start;

        if (seen.len > 0) {
            take_in(scrub, in);
            mask(scrub, from_end, seen.len);
        }
        unfinished = AV_MAX(unfinished, seen.unfinished ? from_end : 0);
        telling = AV_MAX(telling, seen.telling ? from_end : 0);
    }
    scrub->unfinished.max = TEXT_MAX;
    av_buf_add(&scrub->unfinished, av_str_after(raw, raw.len - unfinished));
    return telling;
}

static bool may_continue(char c, av_hold hold)
{
    return hold == AV_HOLD_LINE ? c != '\n' : av_is_alnum(c) || av_is_one_of(c, "-_.~+/=%\\");
}

static size_t trailing_run(av_str text, av_hold hold, size_t most)
{
    size_t len = 0;

    while (len < AV_MIN(most, text.len) && may_continue(text.ptr[text.len - 1 - len], hold))
        len++;
    return len;
}

av_str av_scrub_feed(av_scrub *scrub, av_str in, av_hold hold)
{
    av_buf_drop_front(&scrub->text, scrub->returned);
    size_t telling = scan(scrub, &in);
    if (scrub->text.len > 0)
        take_in(scrub, &in);

    av_str all = scrub->text.len > 0 ? av_buf_str(&scrub->text) : in;
    size_t run = hold < AV_HOLD_TELLING ? trailing_run(all, hold, scrub->needles->reach) : 0;
    size_t held = hold == AV_HOLD_NONE ? 0 : AV_MIN(AV_MAX(run, telling), all.len);
    av_str passed = av_str_head(all, all.len - held);

    scrub->returned = scrub->text.len > 0 ? passed.len : 0;
    in = av_str_after(in, passed.len);
    take_in(scrub, &in);
    return passed;
}

size_t av_scrub_held(const av_scrub *scrub)
{
    return scrub->text.len - scrub->returned;
}

void av_scrub_clear(av_scrub *scrub)
{
    av_buf_clear(&scrub->unfinished);
    av_buf_clear(&scrub->text);
    *scrub = (av_scrub){scrub->needles};
}

av_str av_scrub_text(const av_needles *needles, av_str text, av_arena *arena, bool *found)
{
    if (text.len < AV_SECRET_MIN)
        return text;

    AV_AUTO(av_scrub) scrub = {needles};
    av_str clean = av_scrub_feed(&scrub, text, AV_HOLD_NONE);
    *found |= scrub.found;
    return scrub.found ? av_arena_copy(arena, clean) : text;
}

void av_scrub_fields(const av_needles *needles, av_fields *fields, av_arena *arena, bool *found)
{
    for (av_field *field = fields->items; field != fields->items + fields->count; field++) {
        field->name = av_scrub_text(needles, field->name, arena, found);
        field->value = av_scrub_text(needles, field->value, arena, found);
    }
}
