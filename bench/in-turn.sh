# shellcheck shell=bash disable=SC2317
# 1,000 copies of one 4 KiB file, in turn on a warm lane, beside curl with a sync for each.
#
# DISK (/var/tmp) holds the copies and the gateways' state. COPIES (1000) is their number.
source bench/lib.sh

: "${COPIES:=1000}"
disk=$(mktemp -d "${DISK:-/var/tmp}/psmgate-bench-XXXXXX")
at_exit "rm -rf $(printf %q "$disk")"
for name in a b; do mkdir "$disk/$name" && ln -s "$disk/$name" "$WORK/$name"; done
start_gateways a,b --transports psm2/shm
head -c 4K /dev/urandom >"$WORK/a/data/file"
start_nginx "$WORK/a/data"
copies=$WORK/b/data/copies

# As a job script would: a client is started for each copy, and waits until that is stored.
run_psmgate() {
    for ((n = 0; n < COPIES; n++)); do
        post a '/v1/transfers?wait=60' \
            "{\"source\": \"a:data/file\", \"destination\": \"b:data/copies/$n\"}"
    done >"$WORK/replies"
}
run_curl() {
    for ((n = 0; n < COPIES; n++)); do
        curl -sSf -o "$copies/$n" "$NGINX/file"
        sync "$copies/$n"
    done
}
# One client and one connection for all, which leaves the gateways' own cost.
run_one_client() {
    curl -sS -K "$WORK/requests" >"$WORK/replies"
}
for ((n = 0; n < COPIES; n++)); do
    ((n == 0)) || echo next
    echo "url ${URL[a]}/v1/transfers?wait=60"
    echo "oauth2-bearer $TOKEN"
    echo "header Content-Type:application/json"
    echo "data {\"source\":\"a:data/file\",\"destination\":\"b:data/copies/$n\"}"
done >"$WORK/requests"

before_run() { mkdir "$copies"; }
after_run() {
    [[ $1 == curl || $(jq -r .state "$WORK/replies" | grep -c succeeded) == "$COPIES" ]] ||
        die "a copy failed"
    [[ $(md5sum "$WORK/a/data/file" "$copies"/* | cut -c 1-32 | uniq -c) == *" $((COPIES + 1)) "* ]] ||
        die "a copy differs"
    rm -r "$copies"
    sync -f "$disk"
}
race 3 psmgate curl one_client

for name in psmgate curl one_client; do
    figure "${name/_/ }, for each copy" "$(calc "$(median "$name") * 1000 / $COPIES")" \
        "ms, $(calc "$(median "$name.cpu") * 1000 / $COPIES") CPU ms"
done
target "time over curl's" "$(calc "$(median psmgate) / $(median curl)")" '<=' 1.5
