#include "policy/scrub.h"

enum { MASK = '*', UNTELLING_MAX = 3, TEXT_MAX = 128 * 1024 * 1024 };

static void replace(av_buf *buffer, av_str bytes)
{
    buffer->max = TEXT_MAX;
    av_buf_truncate(buffer, 0);
    AV_ASSERT(av_buf_put(buffer, bytes));
}

/* `text` is copied only when there is something to mask. */
static void mask(av_scrub *scrub, av_str text, size_t start, size_t len)
{
    if (len == 0)
        return;
    if (scrub->masked.len == 0)
        replace(&scrub->masked, text);
    memset(scrub->masked.ptr + start, MASK, len);
    scrub->found = true;
}

/* Masks whole needles, even overlapping ones. Returns where the first unfinished one starts. */
static size_t scan(av_scrub *scrub, av_str text)
{
    size_t unfinished = text.len;
    size_t mask_end = scrub->tail_mask;
    av_sighting seen;

    av_buf_truncate(&scrub->masked, 0);
    mask(scrub, text, 0, mask_end);
    for (size_t from = 0; av_needles_find(scrub->needles, text, from, &seen);
         from = seen.start + 1) {
        mask(scrub, text, seen.start, seen.len);
        if (seen.unfinished)
            unfinished = AV_MIN(unfinished, seen.start);
        if (seen.len > 0 && seen.start <= unfinished)
            mask_end = AV_MAX(mask_end, seen.start + seen.len);
    }
    scrub->tail_mask = mask_end > unfinished ? mask_end - unfinished : 0;
    return unfinished;
}

av_str av_scrub_feed(av_scrub *scrub, av_str in, av_hold hold)
{
    av_str text = in;

    if (scrub->tail.len > 0) {
        replace(&scrub->joined, av_buf_str(&scrub->tail));
        AV_ASSERT(av_buf_put(&scrub->joined, in));
        text = av_buf_str(&scrub->joined);
    }
    size_t unfinished = scan(scrub, text);
    bool lets_go =
        hold == AV_HOLD_NONE || (hold == AV_HOLD_TELLING && text.len - unfinished <= UNTELLING_MAX);
    size_t start = scrub->tail_sent;
    size_t end = AV_MAX(start, lets_go ? text.len : unfinished);

    replace(&scrub->tail, av_str_after(text, unfinished));
    scrub->tail_sent = end - unfinished;
    if (scrub->masked.len > 0)
        text = av_buf_str(&scrub->masked);
    return av_str_after(av_str_head(text, end), start);
}

size_t av_scrub_held(const av_scrub *scrub)
{
    return scrub->tail.len - scrub->tail_sent;
}

void av_scrub_clear(av_scrub *scrub)
{
    av_buf_clear(&scrub->tail);
    av_buf_clear(&scrub->joined);
    av_buf_clear(&scrub->masked);
    *scrub = (av_scrub){scrub->needles};
}

av_str av_scrub_text(const av_needles *needles, av_str text, av_arena *arena, bool *found)
{
    if (text.len < AV_SECRET_MIN)
        return text;

    AV_AUTO(av_scrub) scrub = {needles};
    scan(&scrub, text);
    *found |= scrub.found;
    return scrub.found ? av_arena_copy(arena, av_buf_str(&scrub.masked)) : text;
}

void av_scrub_fields(const av_needles *needles, av_fields *fields, av_arena *arena, bool *found)
{
    for (av_field *field = fields->items; field != fields->items + fields->count; field++) {
        field->name = av_scrub_text(needles, field->name, arena, found);
        field->value = av_scrub_text(needles, field->value, arena, found);
    }
}
