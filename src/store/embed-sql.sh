#!/bin/sh
# Usage: embed-sql.sh header|source FILE...
# Prints the C declarations, or definitions, that turn DIR/NAME.sql into the string sql_DIR_NAME.
set -eu

mode=$1
shift
[ "$mode" = header ] && echo '#pragma once' || echo '#include "embedded_sql.h"'
for file; do
    folder=${file%/*}
    name=${file##*/}
    symbol=sql_${folder##*/}_${name%.sql}
    if [ "$mode" = header ]; then
        echo "extern const char ${symbol}[];"
    else
        echo "const char ${symbol}[] ="
        sed -e 's/[\\"?]/\\&/g' -e 's/.*/"&\\n"/' "$file"
        echo ';'
    fi
done
