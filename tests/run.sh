#!/bin/bash
# Usage: run.sh JOBS LOG_FOLDER SUITE...
# Builds, makes each suite's target whether or not another has failed, and adds up the results.
#
# A suite is counted by its lines "NAME: N passed, N failed", or by pytest's last line. Without
# either it is one test. Whatever it prints, a suite whose target fails has at least one failure.
set -uo pipefail

jobs=$1 logs=$2
shift 2
passed=0 failed=0 skipped=0 summary=''

# Prints how many tests of a log have passed, failed and been skipped.
count() {
    awk '/^([^ ]+: )?[0-9]+ passed, [0-9]+ failed/ || /^[0-9]+ [a-z]+.* in [0-9.]+s/ {
             for (i = 2; i <= NF; i++) {
                 if ($i ~ /^passed/) passed += $(i - 1)
                 if ($i ~ /^(failed|error)/) failed += $(i - 1)
                 if ($i ~ /^skipped/) skipped += $(i - 1)
             }
         }
         END { print passed + 0, failed + 0, skipped + 0 }' "$1"
}

# run NAME MAKE_ARGUMENT...
run() {
    local name=$1 start=$SECONDS status good bad left
    shift
    printf '\n== %s\n' "$name"
    "${MAKE:-make}" --no-print-directory --keep-going --jobs="$jobs" "$@" 2>&1 | tee "$logs/$name.log"
    status=$?

    read -r good bad left < <(count "$logs/$name.log")
    ((status != 0 && bad == 0)) && bad=1
    ((good + bad == 0)) && good=1
    ((passed += good, failed += bad, skipped += left))
    summary+=$(printf '\n  %-12s %-6s %5d tests %5d s' "$name" \
        "$( ((bad == 0)) && echo ok || echo FAILED)" $((good + bad)) $((SECONDS - start)))
    return "$status"
}

trap 'exit 130' INT
mkdir -p "$logs"
if run build all sanitized unit-programs; then
    for suite; do
        # Black-box tests mostly wait, so there are more of them at a time than cores.
        run "$suite" "$suite" WORKERS=$((jobs < 8 ? jobs + 1 : 8))
    done
fi

printf '\n== results (the logs are in %s)%s\n\n' "$logs" "$summary"
echo "$passed passed, $failed failed$( ((skipped == 0)) || echo ", $skipped skipped")"
((failed == 0))
