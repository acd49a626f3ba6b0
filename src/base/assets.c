#include "base/assets.h"

av_str av_asset(const char *path)
{
    const av_asset_entry *entry = av_asset_table;

    while (entry->path && strcmp(entry->path, path) != 0)
        entry++;
    AV_ASSERT(entry->path);
    return entry->bytes;
}
