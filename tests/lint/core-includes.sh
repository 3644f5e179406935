#!/bin/sh
# The core decides and does no I/O, which is what lets the simulation drive the very code that
# the daemon runs. So it may include base/, core/ and the parts of libc that only compute.
set -eu

libc='assert|ctype|errno|float|inttypes|limits|math|std[a-z]+|string|strings|sys/queue'
if grep -rnE '^\s*#\s*include' src/core include/core |
    grep -vE "include (<($libc)\.h>|\"((base|core)/)?[a-z_0-9]+\.h\")" >&2; then
    echo 'the core may include only libc, base/ and core/' >&2
    exit 1
fi
