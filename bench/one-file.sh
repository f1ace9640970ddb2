# shellcheck shell=bash disable=SC2317
# One file of 4 KiB from POST to succeeded, on a warm lane and a cold one, beside curl and rsync.
source bench/lib.sh

start_gateways a,b --transports psm2/shm
start_gateways c,d --transports psm2/shm --lane-idle-timeout 0.05
head -c 4K /dev/urandom | tee "$WORK/a/data/file" >"$WORK/c/data/file"
start_nginx "$WORK/a/data"
start_rsyncd "$WORK/a/data"

no_lane() {
    [[ $(api c /v1/endpoints)$(api d /v1/endpoints) != *pid* ]]
}

# Each is one run of a client, from its start to its end.
ask() {
    post "$1" '/v1/transfers?wait=60' "{\"source\": \"$1:data/file\", \"destination\": \"$2:data/copy\"}" \
        -o "$WORK/reply"
}
run_warm() { ask a b; }
run_cold() { ask c d; }
run_curl() { curl -sSf -o "$WORK/b/data/copy" "$NGINX/file"; }
run_rsync() { rsync -W "$RSYNC/file" "$WORK/b/data/copy"; }
after_run() {
    [[ $(jq -r .state "$WORK/reply") == succeeded ]] || die "a copy failed: $(<"$WORK/reply")"
    cmp "$WORK/a/data/file" "$WORK"/[bd]/data/copy
    rm "$WORK"/[bd]/data/copy
    if [[ $1 == cold ]]; then
        wait_until no_lane
        sleep 0.5 # the next spare workers load their library
    fi
    sleep 0.02 # everybody starts on an idle machine
}
race 31 warm curl rsync cold

for name in warm curl cold rsync; do figure "$name" "$(calc "$(median "$name") * 1000")" ms; done
target "warm lane: ms more than curl" "$(calc "($(median warm) - $(median curl)) * 1000")" '<=' 2
target "cold lane: time over rsync's" "$(calc "$(median cold) / $(median rsync)")" '<' 1
