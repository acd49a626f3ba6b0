ARG BASE=node:22-bookworm-slim
FROM ${BASE}

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates curl git gosu iproute2 iptables iputils-ping python3 tini \
 && rm -rf /var/lib/apt/lists/*

RUN npm install --global @anthropic-ai/claude-code \
 && npm cache clean --force

# The entrypoint gives this user the caller's UID and GID on every run.
RUN useradd --create-home --shell /bin/bash claude \
 && mkdir /workspace /etc/agent-vault

# The install belongs to root, so the agent could not update it.
ENV DISABLE_AUTOUPDATER=1

COPY entrypoint.sh init-firewall.sh /usr/local/sbin/
WORKDIR /workspace
ENTRYPOINT ["/bin/sh", "/usr/local/sbin/entrypoint.sh"]
