#!/bin/sh
set -e

if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
    systemctl stop outboxd.service 'outboxd@*.service' || true
fi
