# shellcheck shell=bash
# Bash completion for outboxd. It reads commands and flags from the program's own help, so it
# knows exactly those of the version that is installed.

# Usage: _outboxd_terms HEADING PROGRAM [COMMAND...]
# Prints the left column of that list in the help: "dead list", "pause STREAM", "--config FILE".
_outboxd_terms() {
    "${@:2}" --help 2>/dev/null |
        sed -En "/^$1:/,/^\$/s/^ +(-., )?([-a-z]+( [a-z]+ )?( [A-Z=]+ )?).*/\\2/p"
}

# Usage: _outboxd_streams PROGRAM COMMAND WORD
# Prints the streams of the file that the line names. For `remove` it prints those of the database,
# since a stream usually leaves the file first. For a word that starts with "ep:" it prints the
# endpoints instead, but for ids that a shell would not take as they are.
_outboxd_streams() {
    local ask=(check --skip-secrets) i file
    [[ $2 == remove ]] && ask=(status)
    [[ $3 == ep:* ]] && ask=(endpoints --limit 10000)
    for ((i = 1; i < ${#COMP_WORDS[@]} - 1; i++)); do
        [[ ${COMP_WORDS[i]} == @(-c|--config) ]] || continue
        file=${COMP_WORDS[i + 1]}
        [[ $file == = ]] && file=${COMP_WORDS[i + 2]-}
        ask+=(--config "${file/#\~/$HOME}")
    done
    timeout 5 "$1" "${ask[@]}" --json 2>/dev/null |
        grep -Eo '"(stream|endpoint)":"[-.:_[:alnum:]]+"' | cut -d '"' -f 4
}

_outboxd() {
    local program=${1/#\~/$HOME} current=$2 previous=$3 words='' command=() operand='' first second

    if [[ $previous == -c || $previous == --config || $previous == --public-key ]]; then
        return # to bash's own completion of file names
    fi
    compopt +o default 2>/dev/null

    # Bash splits an endpoint's id at the colon, and completes only what follows it.
    local at=$COMP_CWORD prefix=''
    [[ ${COMP_WORDS[at]} == : ]] || ((at--))
    if ((at > 1)) && [[ ${COMP_WORDS[at]} == : && ${COMP_WORDS[at - 1]} == ep ]]; then
        prefix=ep: current=ep:${current#:} previous=${COMP_WORDS[at - 2]}
    fi

    # The command comes first, unless the configuration is named before it.
    local start=1
    [[ ${COMP_WORDS[1]} == @(-c|--config) ]] && start=3
    [[ ${COMP_WORDS[2]-} == = ]] && start=4 # bash splits --config=FILE in three
    local typed="${COMP_WORDS[*]:start:COMP_CWORD>start?COMP_CWORD-start:0} "
    while read -r first second; do
        [[ $typed == "$first "* ]] && operand=$second
        [[ $second == [a-z]* ]] || second=
        if [[ $typed == "$first ${second:+$second }"* ]]; then
            command=("$first" ${second:+"$second"})
        elif [[ $typed == "$first " ]]; then
            words+=" $second"
        elif [[ $typed == ' ' || $typed == 'help ' ]]; then
            words+=" $first"
        fi
    done < <(_outboxd_terms Commands "$program")

    if ((${#command[@]} > 0)) || [[ $current == -* ]]; then
        words=
        while read -r first second; do
            [[ $previous == "$first" && $second && $first != --stream ]] && return # wants a value
            words+=" $first"
        done < <(_outboxd_terms Flags "$program" "${command[@]}")
    fi
    if [[ $previous == --stream || ($operand == STREAM && $current != -*) ]]; then
        words=$(_outboxd_streams "$program" "${command[0]-}" "$current")
    elif [[ $operand == ARCHIVE && $current != -* ]]; then
        words=$(_outboxd_streams "$program" verify "$current")
        compopt -o plusdirs 2>/dev/null
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
    COMPREPLY=("${COMPREPLY[@]#"$prefix"}")
}

complete -o default -F _outboxd outboxd
