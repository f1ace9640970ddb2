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

# wait_until COMMAND...: for up to a minute, or PATIENCE seconds.
wait_until() {
    local deadline=$((SECONDS + ${PATIENCE:-60}))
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

# make_adapter NAME NODE: a software adapter for that gateway. NODE, from 1, decides its LID.
make_adapter() {
    tests/adapter/make-host "$WORK/$1" "$2"
    echo 0 >"$(unit_folder "$1")/switches/memlock" # a container may allow only 64 KiB
}

unit_folder() {
    echo "$WORK/$1/sys/class/infiniband/hfi1_0"
}

# on_adapter NAME COMMAND...: LD_PRELOAD has no folder in it, since it cannot hold a space.
on_adapter() {
    LD_LIBRARY_PATH=$BUILD/test-bin${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
        LD_PRELOAD=libsoftware_adapter.so ASAN_OPTIONS=${ASAN_OPTIONS-}:verify_asan_link_order=0 \
        SOFTWARE_ADAPTER=$WORK/$1 "${@:2}"
}

# launch_gateway_on_adapter NAME [FLAG...]: after make_adapter.
launch_gateway_on_adapter() {
    on_adapter "$1" launch_gateway "$1" --transports psm2/hfi --sysfs-root "$WORK/$1/sys" \
        --dev-root "$WORK/$1/dev" "${@:2}"
}

# adapter_count NAME COUNTER: one of those that tests/adapter/make-host lists under counts/.
adapter_count() {
    cat "$(unit_folder "$1")/counts/$2"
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
    REPLY=$(post "$1" '/v1/transfers?wait=300' "{\"source\": \"$2\", \"destination\": \"$3\"${4:+, $4}}") || true
    [[ $REPLY =~ \"state\":\ ?\"([a-z]+)\" && ${BASH_REMATCH[1]} == succeeded ]] ||
        die "the copy of $2 to $3 did not succeed: $REPLY"
}
