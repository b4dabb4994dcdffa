# shellcheck shell=bash
# The part of hutch's completion that bash and zsh share. The build adds _hutch_table, which prints
# lines of "verb", "option" or "synopsis" and their columns, for a verb, a family or neither.

_hutch_rows() {
    _hutch_table "$1" | awk -F '\t' -v kind="$2" '$1 == kind { print $2 "\t" $4 }'
}

# The name of an option's value, if it takes one.
_hutch_value_of() {
    _hutch_table "$1" | awk -F '\t' -v name="$2" '$2 == name && $3 != "-" { print $3 }'
}

# What the synopsis allows as the operand with that number, one alternative on each line.
_hutch_operand() {
    _hutch_rows "$1" synopsis | awk -v number="$2" '{
        gsub(/\[OPTIONS\]|\[--\]|[][]/, "")
        gsub(/ *\| */, "|")
        word = number <= NF ? $number : /\.\.\./ ? $NF : ""
        gsub(/\.\.\./, "", word)
        gsub(/\|/, "\n", word)
        print word
    }'
}

_hutch_sessions() {
    "$1" ${2:+--state-dir "$2"} ls 2>/dev/null |
        awk -v end="$3" 'NR > 1 { print ($2 == "-" ? $1 : $2) end }'
}

# Takes the words up to and with the one at the cursor. Prints a candidate on each line, perhaps
# with a tab and a description. The line "/" stands for local files.
_hutch_candidates() {
    local program=$1 verb='' operands=0 value='' option='' state_dir='' options_ended='' kind
    shift
    while [[ $# -gt 1 ]]; do
        if [[ -n $value ]]; then
            [[ $option != --state-dir ]] || state_dir=$1
            value=
        elif [[ $1 == -- ]]; then
            options_ended=yes
        elif [[ $1 == -?* && -z $options_ended ]]; then
            option=$1
            value=$(_hutch_value_of "$verb" "$1")
            [[ $1 != --state-dir=* ]] || state_dir=${1#*=}
        elif [[ -n $(_hutch_rows "$verb" verb) ]]; then
            [[ -z $verb && $1 == help ]] || verb=${verb:+$verb }$1
        else
            operands=$((operands + 1))
            [[ $(_hutch_operand "$verb" "$operands") != COMMAND ]] || return 0
        fi
        shift
    done

    if [[ -n $value ]]; then
        case $value in *FILE* | *DIR* | *PATH* | *LOCAL*) echo / ;; esac
    elif [[ $1 == -* && -z $options_ended ]]; then
        _hutch_rows "$verb" option
    else
        _hutch_rows "$verb" verb
        _hutch_operand "$verb" $((operands + 1)) | while read -r kind; do
            case $kind in
            SESSION) _hutch_sessions "$program" "$state_dir" '' ;;
            SOURCE | DESTINATION) _hutch_sessions "$program" "$state_dir" : && echo / ;;
            FILE | DIR* | PATH) echo / ;;
            [[:lower:]]*) echo "$kind" ;;
            esac
        done
    fi
}
