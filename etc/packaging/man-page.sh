#!/bin/sh
# Usage: man-page.sh PAGE VERSION DOCUMENT [OTHER...]
# Prints a page of docs/ as the manual page PAGE, so that there is one text to keep true. The
# tables of settings in the OTHER pages are added to it.
set -eu

page=$1 version=$2 document=$3
shift 3
here=$(dirname "$0")
case $page in
outboxd.1)
    purpose='carry events from PostgreSQL to SIEMs, webhooks, brokers and archives'
    synopsis='**outboxd** *COMMAND* \[*FLAG*\]...'
    other='**outboxd.yaml**(5)'
    ;;
outboxd.yaml.5)
    purpose='configuration of outboxd'
    synopsis='*/etc/outboxd/outboxd.yaml*'
    other='**outboxd**(1)'
    ;;
esac

if ! command -v lowdown >/dev/null; then
    echo "the manual pages need lowdown; tests/packages/install.sh package installs it" >&2
    exit 1
fi

{
    printf '# NAME\n\n%s - %s\n\n# SYNOPSIS\n\n%s\n\n' "${page%.*}" "$purpose" "$synopsis"
    {
        cat "$document"
        [ $# -eq 0 ] || awk -f "$here/format-settings.awk" "$@"
    } | awk -f "$here/man-page.awk"
    printf '\n# SEE ALSO\n\n%s, and the guides in *share/doc/outboxd*.\n' "$other"
} | lowdown -s -Tman --out-no-smarty --parse-no-metadata --parse-no-super \
    -M "title=${page%.*}" -M "section=${page##*.}" -M "source=outboxd $version"
