#!/bin/sh
# The user stays, since files that an operator made may belong to it.
set -e

config=/etc/outboxd/outboxd.yaml

if [ "$1" = purge ]; then
    if dpkg-statoverride --list $config >/dev/null; then
        dpkg-statoverride --remove $config
    fi
    rm -f /etc/systemd/system/multi-user.target.wants/outboxd.service \
        /etc/systemd/system/multi-user.target.wants/outboxd@*.service
fi
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || true
fi
