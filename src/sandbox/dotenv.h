/* A guess at whether a .env file holds real secrets. No I/O. */
#ifndef AV_DOTENV_H
#define AV_DOTENV_H

#include "base/str.h"

/* The name of the first variable whose value looks like one; empty if none does. */
av_str av_dotenv_find_secret(av_str text);

#endif
