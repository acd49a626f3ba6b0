#!/bin/sh
# Closes the container's network but for TCP to and from the relay. Runs as root.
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

# Each published port, and each of the host's, is on loopback here, where programs expect it.
port_rules() {
    echo '*filter'
    for port in ${AGENT_VAULT_PUBLISHED-}; do
        echo "-A INPUT -s $relay/32 -p tcp --dport $port -m conntrack --ctstate DNAT -j ACCEPT"
    done
    for pair in ${AGENT_VAULT_HOST_PORTS-}; do
        echo "-I OUTPUT -d $relay/32 -p tcp --dport ${pair#*:} -j ACCEPT"
    done
    printf 'COMMIT\n*nat\n'
    for port in ${AGENT_VAULT_PUBLISHED-}; do
        echo "-A PREROUTING -s $relay/32 -p tcp --dport $port -j DNAT --to-destination 127.0.0.1"
    done
    for pair in ${AGENT_VAULT_HOST_PORTS-}; do
        echo "-A OUTPUT -d 127.0.0.1/32 -p tcp --dport ${pair%:*} -j DNAT" \
            "--to-destination $relay:${pair#*:}"
        echo "-A POSTROUTING -d $relay/32 -p tcp --dport ${pair#*:} -j MASQUERADE"
    done
    echo COMMIT
}

# One transaction for each family. A kernel without nftables needs the legacy tools.
load() {
    family=$1 text=$2
    shift 2
    echo "$text" | "$family-restore" "$@" 2>/dev/null ||
        echo "$text" | "$family-legacy-restore" "$@" 2>/dev/null ||
        echo "$text" | "$family-restore" "$@" ||
        fail "cannot load the firewall with $family-restore"
}

relay=$(relay_address)

# A kernel without IPv6 has nothing to close.
{ [ ! -e /proc/net/if_inet6 ] || load ip6tables "$(rules '' '')"; } &
ipv6=$!

# Docker's resolver is on loopback, but asks the host's resolver from outside these walls.
load iptables "$(rules '-A OUTPUT -d 127.0.0.11/32 -j REJECT' \
    "-A OUTPUT -d $relay/32 -p tcp --dport $VAULT_HTTP_PORT -j ACCEPT
-A OUTPUT -d $relay/32 -p tcp --dport $VAULT_MITM_PORT -j ACCEPT")"
[ -z "${AGENT_VAULT_PUBLISHED-}${AGENT_VAULT_HOST_PORTS-}" ] ||
    load iptables "$(port_rules)" --noflush
wait "$ipv6"

if [ "${AGENT_VAULT_DEBUG-}" = 1 ]; then
    iptables -S >&2
    [ ! -e /proc/net/if_inet6 ] || ip6tables -S >&2
fi
