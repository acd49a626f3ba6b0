/* Keeps web pages of other sites from using the API through the user's browser. */
#ifndef AV_BROWSER_H
#define AV_BROWSER_H

#include "api/request.h"

/* Sets `request->token`, from the Authorization field or else the cookie, unless it refuses. */
AV_MUST_USE bool av_browser_admit(av_request *request, av_err *err);

void av_browser_add_headers(av_request *request);

/* An empty token clears the cookie. */
void av_browser_set_cookie(av_request *request, const char *token);

#endif
