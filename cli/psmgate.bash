# shellcheck shell=bash
# Bash completion for psmgate: commands, options, nodes, paths in exports, transfer ids and names.

_psmgate() {
    local line=${COMP_LINE:0:COMP_POINT} typed=$2 program=${1/#\~\//$HOME/} head='' word
    local before=${line%"$typed"}
    # Bash starts a new word after a colon, so what comes before it must be left out.
    [[ $before != *: ]] || head=${before##* }
    COMPREPLY=()
    while IFS= read -r word; do
        word=${word#"${head//\\/}"}
        [[ $before == *[\'\"] ]] || printf -v word %q "$word"
        COMPREPLY+=("$word")
    done < <("$program" --complete "$line" 2>/dev/null)
    [[ ${COMPREPLY[0]-} != *[:/] ]] || compopt -o nospace 2>/dev/null
    # Only these take a local file.
    [[ $3 != --*@(file|dir|root|config) ]] || compopt -o default 2>/dev/null
    return 0
}
complete -F _psmgate psmgate
