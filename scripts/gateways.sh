# shellcheck shell=bash
# Sourced by the demo and the benchmarks: gateways and other servers that end with the script.
# The caller sets BUILD, a build folder, and WORK, a folder for the gateways' files.

declare -A URL PID
started=()
unset LAUNCHER # only the sourcing script may set it

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# wait_until COMMAND...: for up to a minute.
wait_until() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < deadline)) || die "gave up waiting for: $*"
        sleep 0.02
    done
}

# spawn NAME COMMAND...: runs in the background, with its output in $WORK/NAME.log.
# LAUNCHER holds words to put before the command.
spawn() {
    local launcher
    read -ra launcher <<<"${LAUNCHER-}"
    "${launcher[@]}" "${@:2}" >>"$WORK/$1.log" 2>&1 </dev/null &
    PID[$1]=$!
    started+=("$1")
}

stop() {
    local name
    for name; do
        [[ -z ${PID[$name]-} ]] || kill "${PID[$name]}" 2>/dev/null || true
    done
    for name; do
        [[ -z ${PID[$name]-} ]] || wait "${PID[$name]}" 2>/dev/null || true
        unset "PID[$name]"
    done
}

stop_all() {
    stop "${started[@]}"
}

# answers NAME COMMAND...: whether COMMAND succeeds. Ends the script if the server NAME has ended.
answers() {
    kill -0 "${PID[$1]}" 2>/dev/null || die "$1 has stopped: $(tail -n 5 "$WORK/$1.log")"
    "${@:2}" &>/dev/null
}

# Makes the token and the cluster key that all the gateways share.
make_secrets() {
    local file
    for file in token cluster.key; do
        (umask 077 && od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >"$WORK/$file")
    done
    TOKEN=$(<"$WORK/token")
}

# launch_gateway NAME [FLAG...]: listens at ${URL[NAME]}, exports $WORK/NAME/data as "data", and has
# every other entry of URL as a peer.
launch_gateway() {
    local name=$1 peer peers=()
    for peer in "${!URL[@]}"; do
        [[ $peer == "$name" ]] || peers+=(--peer "$peer=${URL[$peer]}")
    done
    mkdir -p "$WORK/$name/data"
    spawn "$name" "$BUILD/bin/psmgate" serve --node-name "$name" \
        --listen "${URL[$name]#http://}" --state-dir "$WORK/$name/state" \
        --export "data=$WORK/$name/data" --token-file "$WORK/token" \
        --cluster-key-file "$WORK/cluster.key" "${peers[@]}" "${@:2}"
}

await_gateway() {
    wait_until answers "$1" api "$1" /v1/transports
}

# api NAME PATH [CURL OPTION...]: prints the reply, and fails on an error status.
api() {
    curl -sS --noproxy '*' --fail-with-body -H "Authorization: Bearer $TOKEN" "${URL[$1]}$2" "${@:3}"
}

# post NAME PATH JSON [CURL OPTION...]
post() {
    api "$1" "$2" -H 'Content-Type: application/json' -d "$3" "${@:4}"
}

# transfer NAME SOURCE DESTINATION: waits for the copy, which must succeed, and sets REPLY to it.
transfer() {
    REPLY=$(post "$1" '/v1/transfers?wait=300' "{\"source\": \"$2\", \"destination\": \"$3\"}") || true
    [[ $REPLY =~ \"state\":\ ?\"([a-z]+)\" && ${BASH_REMATCH[1]} == succeeded ]] ||
        die "the copy of $2 to $3 did not succeed: $REPLY"
}
