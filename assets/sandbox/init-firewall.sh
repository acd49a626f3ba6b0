#!/bin/sh
# Closes the container's network but for TCP to the relay's two ports. Runs as root.
set -eu

: "${VAULT_HTTP_PORT:?}" "${VAULT_MITM_PORT:?}"

fail() {
    echo "agent-vault: $*" >&2
    exit 1
}

# From /etc/hosts alone: asking a resolver would be a query that leaves before the wall is up.
relay_address() {
    while read -r address name _; do
        case "$name $address" in
        'host.docker.internal '*[!0-9.]*) ;;
        'host.docker.internal '?*) echo "$address" && return ;;
        esac
    done </etc/hosts
    fail "host.docker.internal not resolvable: Docker 20.10 or later is needed"
}

# $1 comes before every other rule, and $2 admits what may leave. The rest is rejected ahead of
# the DROP policy, so that a program which ignores the proxy fails at once and does not hang.
rules() {
    echo "*filter
:INPUT DROP [0:0]
:FORWARD DROP [0:0]
:OUTPUT DROP [0:0]
-A INPUT -i lo -j ACCEPT
-A INPUT -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT
$1
-A OUTPUT -o lo -j ACCEPT
-A OUTPUT -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT
$2
-A OUTPUT -p tcp -j REJECT --reject-with tcp-reset
-A OUTPUT -j REJECT
COMMIT"
}

# One transaction for each family. A kernel without nftables needs the legacy tools.
load() {
    rules "$2" "$3" | "$1-restore" 2>/dev/null ||
        rules "$2" "$3" | "$1-legacy-restore" 2>/dev/null ||
        rules "$2" "$3" | "$1-restore" ||
        fail "cannot load the firewall with $1-restore"
}

relay=$(relay_address)

# A kernel without IPv6 has nothing to close.
{ [ ! -e /proc/net/if_inet6 ] || load ip6tables '' ''; } &
ipv6=$!

# Docker's resolver is on loopback, but asks the host's resolver from outside these walls.
load iptables '-A OUTPUT -d 127.0.0.11/32 -j REJECT' \
    "-A OUTPUT -d $relay/32 -p tcp --dport $VAULT_HTTP_PORT -j ACCEPT
-A OUTPUT -d $relay/32 -p tcp --dport $VAULT_MITM_PORT -j ACCEPT"
wait "$ipv6"

if [ "${AGENT_VAULT_DEBUG-}" = 1 ]; then
    iptables -S >&2
    [ ! -e /proc/net/if_inet6 ] || ip6tables -S >&2
fi
