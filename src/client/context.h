/*
 * Which vault a command means. `flag` is its --vault flag, or NULL. The caller frees the name,
 * which is a valid slug and so needs no escaping.
 */
#ifndef AV_CONTEXT_H
#define AV_CONTEXT_H

#include "client/client.h"

#define AV_PROJECT_FILE "agent-vault.json"

/*
 * The flag, AGENT_VAULT_VAULT, the project file, the saved context, then "default". In agent mode
 * only the first two count.
 */
AV_MUST_USE char *av_context_vault(const char *flag, bool agent_mode, av_err *err);

/* For minting a token: as above, but where nothing names a vault, av_context_pick decides. */
AV_MUST_USE char *av_context_vault_to_mint(av_client *client, const char *flag, av_err *err);

/* The caller's only vault, or the one that the user picks; "default" if there is none. */
AV_MUST_USE char *av_context_pick(av_client *client, av_err *err);

/* These set `*name` to NULL if there is no such file. */
AV_MUST_USE bool av_context_read_saved(char **name, av_err *err);
AV_MUST_USE bool av_context_read_project(char **name, av_err *err);

AV_MUST_USE bool av_context_write_saved(const char *name, av_err *err);
AV_MUST_USE bool av_context_write_project(const char *name, av_err *err);

AV_MUST_USE bool av_context_check_name(const char *name, av_err *err);

#endif
