-- The first schema, for SQLite and PostgreSQL alike. {{serial}} stands for each one's spelling of
-- a primary key that rises and is never reused.
--
-- Times are seconds since 1970. A column named sealed_* is encrypted with the data key, and one
-- named *hash holds a digest of something that is never stored.

-- One row.
CREATE TABLE keyring (
    id               BIGINT PRIMARY KEY CHECK (id = 1),
    wrapped_data_key BYTEA,          -- under the master password; NULL if there is none
    ca_certificate   TEXT NOT NULL,
    sealed_ca_key    BYTEA NOT NULL  -- opening it also proves that a data key is the right one
);

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL  -- JSON
);

-- Users and agents share roles, grants and tokens, and so a table.
CREATE TABLE actors (
    id            TEXT PRIMARY KEY,
    kind          TEXT NOT NULL CHECK (kind IN ('user', 'agent')),
    name          TEXT NOT NULL,  -- an email address in lower case, or an agent's slug
    role          TEXT NOT NULL CHECK (role IN ('no-access', 'member', 'owner')),
    status        TEXT NOT NULL CHECK (status IN ('pending', 'active', 'revoked')),
    password_hash TEXT,
    created_by    TEXT REFERENCES actors (id) ON DELETE SET NULL,
    created_at    BIGINT NOT NULL,
    updated_at    BIGINT NOT NULL,
    revoked_at    BIGINT,
    UNIQUE (kind, name)
);

CREATE TABLE vaults (
    id         TEXT PRIMARY KEY,
    name       TEXT NOT NULL UNIQUE,
    unmatched  TEXT CHECK (unmatched <> ''),  -- the unmatched-host policy; NULL for the default
    created_at BIGINT NOT NULL,
    services   TEXT NOT NULL DEFAULT '[]'     -- JSON, in order; always read and written whole
);

CREATE TABLE grants (
    vault_id   TEXT NOT NULL REFERENCES vaults (id) ON DELETE CASCADE,
    actor_id   TEXT NOT NULL REFERENCES actors (id) ON DELETE CASCADE,
    role       TEXT NOT NULL CHECK (role IN ('proxy', 'member', 'admin')),
    created_at BIGINT NOT NULL,
    PRIMARY KEY (vault_id, actor_id)
);
CREATE INDEX grants_by_actor ON grants (actor_id);

-- Logins, scoped sessions and agent tokens.
CREATE TABLE tokens (
    seq             {{serial}},
    hash            BYTEA NOT NULL UNIQUE,
    id              TEXT NOT NULL UNIQUE,  -- the handle that lists show
    kind            TEXT NOT NULL CHECK (kind IN ('user', 'scoped', 'agent')),
    actor_id        TEXT NOT NULL REFERENCES actors (id) ON DELETE CASCADE,  -- holder, or creator
    vault_id        TEXT,
    label           TEXT,
    unmatched       TEXT CHECK (unmatched <> ''),  -- NULL follows the vault
    allow           TEXT,                          -- JSON: host patterns
    created_at      BIGINT NOT NULL,
    expires_at      BIGINT,
    last_used_at    BIGINT,
    last_ip         TEXT,
    last_user_agent TEXT,
    CHECK ((kind = 'scoped') = (vault_id IS NOT NULL)),
    -- A scoped session cannot outlive its creator's grant.
    FOREIGN KEY (vault_id, actor_id) REFERENCES grants (vault_id, actor_id) ON DELETE CASCADE
);
CREATE INDEX tokens_by_actor ON tokens (actor_id, vault_id);
CREATE INDEX tokens_by_vault ON tokens (vault_id, expires_at);

CREATE TABLE credentials (
    vault_id     TEXT NOT NULL REFERENCES vaults (id) ON DELETE CASCADE,
    name         TEXT NOT NULL,
    type         TEXT NOT NULL CHECK (type IN ('static', 'oauth')),
    created_at   BIGINT NOT NULL,
    updated_at   BIGINT NOT NULL,
    sealed_value BYTEA,  -- for OAuth the access token, NULL until connected
    PRIMARY KEY (vault_id, name)
);

CREATE TABLE oauth_credentials (
    vault_id             TEXT NOT NULL,
    name                 TEXT NOT NULL,
    authorization_url    TEXT,
    token_url            TEXT NOT NULL,
    client_id            TEXT NOT NULL,
    scopes               TEXT,
    scope_separator      TEXT NOT NULL,
    disable_pkce         BIGINT NOT NULL,
    token_auth_method    TEXT NOT NULL,
    sealed_client_secret BYTEA,
    sealed_refresh_token BYTEA,
    expires_at           BIGINT,
    connected_at         BIGINT,
    last_refreshed_at    BIGINT,
    last_refresh_error   TEXT,
    PRIMARY KEY (vault_id, name),
    FOREIGN KEY (vault_id, name) REFERENCES credentials (vault_id, name) ON DELETE CASCADE
);

CREATE TABLE oauth_states (
    hash            BYTEA PRIMARY KEY,
    vault_id        TEXT NOT NULL,
    name            TEXT NOT NULL,
    sealed_verifier BYTEA,
    expires_at      BIGINT NOT NULL,
    FOREIGN KEY (vault_id, name) REFERENCES oauth_credentials (vault_id, name) ON DELETE CASCADE
);

CREATE TABLE external_stores (
    vault_id              TEXT PRIMARY KEY REFERENCES vaults (id) ON DELETE CASCADE,
    kind                  TEXT NOT NULL,
    config                TEXT NOT NULL,  -- JSON
    poll_interval_seconds BIGINT NOT NULL,
    last_sync_status      TEXT CHECK (last_sync_status IN ('ok', 'error')),
    last_synced_at        BIGINT,
    last_sync_error       TEXT
);

-- No reference to vaults: a lease must still be revoked after its vault has gone.
CREATE TABLE external_leases (
    id          TEXT PRIMARY KEY,
    vault_id    TEXT NOT NULL,
    secret_name TEXT NOT NULL,
    config      TEXT NOT NULL,  -- JSON: where to revoke it
    expires_at  BIGINT
);

CREATE TABLE invites (
    id         TEXT PRIMARY KEY,
    hash       BYTEA NOT NULL UNIQUE,
    email      TEXT NOT NULL,
    role       TEXT NOT NULL CHECK (role IN ('no-access', 'member', 'owner')),
    status     TEXT NOT NULL CHECK (status IN ('pending', 'accepted', 'revoked')),
    created_by TEXT REFERENCES actors (id) ON DELETE SET NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE invite_grants (
    invite_id TEXT NOT NULL REFERENCES invites (id) ON DELETE CASCADE,
    vault_id  TEXT NOT NULL REFERENCES vaults (id) ON DELETE CASCADE,
    role      TEXT NOT NULL CHECK (role IN ('member', 'admin')),
    PRIMARY KEY (invite_id, vault_id)
);

-- Codes that verify an address or reset a password.
CREATE TABLE codes (
    seq           {{serial}},
    actor_id      TEXT NOT NULL REFERENCES actors (id) ON DELETE CASCADE,
    purpose       TEXT NOT NULL CHECK (purpose IN ('verify', 'reset')),
    hash          BYTEA NOT NULL,
    password_hash TEXT,  -- takes effect with this code only
    expires_at    BIGINT NOT NULL
);

CREATE TABLE proposals (
    vault_id            TEXT NOT NULL REFERENCES vaults (id) ON DELETE CASCADE,
    number              BIGINT NOT NULL,
    status              TEXT NOT NULL
                        CHECK (status IN ('pending', 'applied', 'rejected', 'expired')),
    proposer_type       TEXT NOT NULL,
    proposer_id         TEXT NOT NULL,
    proposer_name       TEXT,
    services            TEXT NOT NULL,  -- JSON
    credentials         TEXT,           -- JSON: the slots, without their values
    message             TEXT NOT NULL,
    user_message        TEXT NOT NULL,
    approval_hash       BYTEA NOT NULL UNIQUE,
    approval_expires_at BIGINT NOT NULL,
    reviewed_by         TEXT REFERENCES actors (id) ON DELETE SET NULL,
    review_note         TEXT,
    reviewed_at         BIGINT,
    created_at          BIGINT NOT NULL,
    PRIMARY KEY (vault_id, number)
);

CREATE TABLE proposal_values (
    vault_id     TEXT NOT NULL,
    number       BIGINT NOT NULL,
    name         TEXT NOT NULL,
    sealed_value BYTEA NOT NULL,
    PRIMARY KEY (vault_id, number, name),
    FOREIGN KEY (vault_id, number) REFERENCES proposals (vault_id, number) ON DELETE CASCADE
);

-- One insert for each proxied request, hence one index and no references.
CREATE TABLE request_logs (
    id              {{serial}},
    vault_id        TEXT NOT NULL,
    created_at      BIGINT NOT NULL,
    actor_type      TEXT NOT NULL,
    actor_id        TEXT NOT NULL,
    method          TEXT NOT NULL,
    host            TEXT NOT NULL,
    path            TEXT NOT NULL,
    matched_service TEXT NOT NULL,
    credential_keys TEXT NOT NULL,  -- joined by commas
    status          BIGINT NOT NULL,
    latency_ms      BIGINT NOT NULL,
    error_code      TEXT NOT NULL,
    auth_scheme     TEXT NOT NULL,
    auth_header     TEXT NOT NULL
);
CREATE INDEX request_logs_by_vault ON request_logs (vault_id, id);

-- Who minted each scoped session. It outlives the token, for as long as the log mentions it.
CREATE TABLE session_creators (
    session_id TEXT PRIMARY KEY,
    vault_id   TEXT NOT NULL REFERENCES vaults (id) ON DELETE CASCADE,
    name       TEXT NOT NULL,
    expires_at BIGINT NOT NULL  -- the token's
);
CREATE INDEX session_creators_by_vault ON session_creators (vault_id);

-- Names are copied in, so that an event outlives what it mentions.
CREATE TABLE audit_events (
    id         {{serial}},
    created_at BIGINT NOT NULL,
    actor_type TEXT NOT NULL,
    actor_id   TEXT NOT NULL,
    actor_name TEXT NOT NULL,
    client_ip  TEXT NOT NULL,
    action     TEXT NOT NULL,
    vault_id   TEXT,
    vault_name TEXT,
    target     TEXT NOT NULL,
    detail     TEXT  -- JSON, never a secret
);
