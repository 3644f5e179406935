#!/bin/bash
# Usage: install.sh PURPOSE...
# Names the packages that this machine lacks for those purposes of list.txt, and installs them,
# as root or through sudo. Only their programs are wanted: no PostgreSQL cluster is created, and
# no service is started, restarted or left to start at the next boot.
set -euo pipefail

list=$(dirname "$0")/list.txt
oldest_postgresql=14
services=(clickhouse-server nats-server nginx pgbouncer prometheus)

wanted() {
    for purpose; do
        grep "^$purpose " "$list" || { echo "$list has no purpose '$purpose'" >&2 && exit 2; }
    done | awk '{ for (i = 2; i <= NF; i++) if (!seen[$i]++) print $i }'
}

# Also what they stand in for: a Node that is not Debian's provides its own npm.
installed_packages() {
    dpkg-query --show --showformat='${db:Status-Status} ${Package} ${Provides}\n' |
        sed -n 's/^installed//p' | tr ',\n' ' '
}

# Any server that is new enough will do, and asking for "postgresql" might add another.
has_postgresql() {
    [[ ${PG_BINDIR-} ]] && return
    for initdb in /usr/lib/postgresql/*/bin/initdb; do
        [[ $initdb =~ postgresql/([0-9]+) ]] && ((BASH_REMATCH[1] >= oldest_postgresql)) && return
    done
    return 1
}

# For "a|b" prints the one to use. What a distribution has is known only after `apt-get update`.
choose() {
    if [[ $1 == *'|'* ]] && ! apt-cache show "${1%|*}" 2>/dev/null | grep '^Package:' >/dev/null; then
        echo "${1#*|}"
    else
        echo "${1%|*}"
    fi
}

lacking() {
    local installed
    installed=$(installed_packages)
    for entry; do
        package=$(choose "$entry")
        if [[ $package == postgresql ]]; then has_postgresql; else [[ $installed == *" $package "* ]]; fi ||
            echo "$package"
    done
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

apt_get() {
    as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
        apt-get -qq -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 "$@" </dev/null
}

# Puts stdin in a file until this script ends. An administrator's own file is left in force.
lent=()
lend() {
    [[ -e $2 ]] && return
    lent+=("$2")
    as_root install -D -m "$1" /dev/null "$2"
    as_root tee "$2" >/dev/null
}

# Runs also after a failure or Ctrl-C, which may have left some of the packages installed.
new_services=()
tidy_up() {
    for service in "${new_services[@]}"; do
        [[ -e /etc/init.d/$service ]] && as_root update-rc.d "$service" disable
        # Some have only a systemd unit, which their package enables also where systemd is absent.
        as_root rm -f /etc/systemd/system/*.wants/"$service.service"
    done
    ((${#lent[@]} == 0)) || as_root rm -f "${lent[@]}"
}

is_present() {
    [[ -e /etc/init.d/$1 || -e /lib/systemd/system/$1.service || -e /etc/systemd/system/$1.service ]]
}

install_quietly() {
    for service in "${services[@]}"; do
        is_present "$service" || new_services+=("$service")
    done
    trap 'set +e; tidy_up' EXIT
    lend 755 /usr/sbin/policy-rc.d <<<$'#!/bin/sh\nexit 101'
    lend 644 /etc/postgresql-common/createcluster.d/outboxd.conf <<<'create_main_cluster = false'
    apt_get install --yes --no-install-recommends --no-remove "$@" >/dev/null
}

entries=$(wanted "$@")
mapfile -t entries <<<"$entries"
if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu. Going on as if it had the likes of: ${entries[*]}"
    exit
fi

mapfile -t missing < <(lacking "${entries[@]}")
((${#missing[@]} > 0)) || exit 0
echo "This machine lacks: ${missing[*]}"
if ((EUID != 0)) && ! command -v sudo >/dev/null; then
    echo "There is no sudo to install them with. As root, run: $0 $*" >&2
    exit 1
fi

echo "Installing them with apt-get, which may take a few minutes."
apt_get update || echo "Trying with the package lists as they are." >&2
mapfile -t missing < <(lacking "${entries[@]}")
install_quietly "${missing[@]}"
