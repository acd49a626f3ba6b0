/* Filled in by the build. */
#ifndef AV_VERSION_H
#define AV_VERSION_H

extern const char av_version[], av_commit[], av_build_date[];

#endif
