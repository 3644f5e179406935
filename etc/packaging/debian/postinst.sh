#!/bin/sh
# Starts and restarts nothing: a new relay needs its configuration, and an upgraded one may need
# `outboxd migrate`, before it can run.
set -e

config=/etc/outboxd/outboxd.yaml
[ "$1" = configure ] || exit 0

systemd-sysusers outboxd.conf
# The file may come to hold secrets.
if ! dpkg-statoverride --list $config >/dev/null; then
    dpkg-statoverride --update --add root outboxd 0640 $config
fi
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || true
fi

if [ -z "$2" ]; then
    echo "Edit $config, run 'outboxd migrate', then 'systemctl enable --now outboxd'."
else
    echo "Relays still run the old version. Run 'outboxd migrate', then restart them."
fi
