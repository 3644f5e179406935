#!/bin/bash
# Usage: run.sh JOBS LOG_FOLDER SUITE...
# Builds, makes each suite's target whether or not another has failed, and adds up the results.
# The suites named in $BACKGROUND start at once, at a low priority, and use the processor time
# that the others leave. Their output is shown at the end.
#
# A suite is counted by its lines "NAME: N passed, N failed", or by pytest's last line. It has at
# least one failure if its target fails, or if it reports no test that has passed.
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

# make_logged NAME NICENESS MAKE_ARGUMENT...
# Leaves NAME.log, and the exit status and the seconds taken in NAME.result.
make_logged() {
    local start=$SECONDS status
    printf '\n== %s\n' "$1"
    nice -n "$2" "${MAKE:-make}" --no-print-directory --keep-going --jobs="$jobs" "${@:3}" 2>&1 |
        tee "$logs/$1.log"
    status=$?
    echo "$status $((SECONDS - start))" >"$logs/$1.result"
    return $status
}

add_up() {
    local name=$1 status=1 seconds=0 good bad left
    read -r status seconds <"$logs/$name.result"
    read -r good bad left < <(count "$logs/$name.log")
    ((bad == 0 && (status != 0 || good == 0))) && bad=1
    ((passed += good, failed += bad, skipped += left))
    summary+=$(printf '\n  %-12s %-6s %5d tests %5d s' "$name" \
        "$( ((bad == 0)) && echo ok || echo FAILED)" $((good + bad)) "$seconds")
}

in_background() {
    [[ " ${BACKGROUND-} " == *" $1 "* ]]
}

run_suites() {
    for suite; do
        in_background "$suite" || continue
        # A background job ignores Ctrl-C unless it is told otherwise.
        (trap - INT && make_logged "$suite" 10 "$suite" >/dev/null) &
    done
    for suite; do
        # Black-box tests often wait, so there are more of them at a time than cores.
        in_background "$suite" || make_logged "$suite" 0 "$suite" WORKERS=$((jobs < 7 ? jobs + 2 : 8))
    done
    wait
    for suite; do
        in_background "$suite" && printf '\n== %s\n' "$suite" && cat "$logs/$suite.log"
        add_up "$suite"
    done
}

trap 'exit 130' INT
mkdir -p "$logs" && rm -f "$logs"/*.result
if make_logged build 0 all sanitized unit-programs sim-objects; then
    run_suites "$@"
else
    failed=1 summary=$'\n  the build FAILED'
fi

printf '\n== results (the logs are in %s; %d s in all)%s\n\n' "$logs" $SECONDS "$summary"
echo "$passed passed, $failed failed$( ((skipped == 0)) || echo ", $skipped skipped")"
((failed == 0))
