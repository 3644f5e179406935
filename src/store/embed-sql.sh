#!/bin/sh
# Usage: embed-sql.sh header|source FILE...
# Prints the C declarations, or definitions, that turn DIR/NAME.sql into the string sql_DIR_NAME.
# The macro SQL_ALL_routines lists those of routines/, in the order given.
set -eu

mode=$1
shift
routines=
[ "$mode" = header ] && echo '#pragma once' || echo '#include "embedded_sql.h"'
for file; do
    folder=${file%/*}
    name=${file##*/}
    symbol=sql_${folder##*/}_${name%.sql}
    [ "${folder##*/}" != routines ] || routines=${routines:+$routines, }$symbol
    if [ "$mode" = header ]; then
        echo "extern const char ${symbol}[];"
    else
        echo "const char ${symbol}[] ="
        sed -e 's/[\\"?]/\\&/g' -e 's/.*/"&\\n"/' "$file"
        echo ';'
    fi
done
[ "$mode" != header ] || echo "#define SQL_ALL_routines $routines"
