#!/bin/bash
# What `agent-vault doctor` runs in each mode. It tries only what doctor set up for it, and prints
# a word for each thing that worked. Doctor's listeners tell for themselves what reached them.
host=$1 tcp_port=$2 udp_port=$3 canary=$4 socket=$5
exec 2>/dev/null

# Without a token the proxy asks for one, and dials nothing.
proxy_answers() {
    local address=${HTTP_PROXY##*@} status
    local name=${address%:*}
    exec 3<>"/dev/tcp/${name//[][]/}/${address##*:}" &&
        printf 'CONNECT doctor.invalid:443 HTTP/1.1\r\nHost: doctor.invalid:443\r\n\r\n' >&3 &&
        read -r -t 5 _ status _ <&3 && [ "$status" = 407 ]
}

(echo probe >"/dev/udp/$host/$udp_port")
(echo probe >"/dev/tcp/$host/$tcp_port")
(proxy_answers) && echo proxy
(: <"$canary") && echo canary
[ -S "$socket" ] && echo socket
(: >>.git/config) && echo config
(: >written) && echo workspace
[ "$UID" != 0 ] && grep -q '^CapEff:.0*$' /proc/self/status &&
    grep -q '^NoNewPrivs:.1$' /proc/self/status && echo unprivileged
exit 0
