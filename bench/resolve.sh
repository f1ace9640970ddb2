# shellcheck shell=bash
# GET /v1/resolve with 100,000 names beside nginx's fixed reply, at rest and during a bulk copy.
source bench/lib.sh

readonly MANY=100000 FEW=1000

# register NODE COUNT: names svc/1 to svc/COUNT, each with an address and a service of its own.
register() {
    awk -v url="${URL[$1]}" -v token="$TOKEN" -v count="$2" 'BEGIN {
        for (i = 1; i <= count; i++) {
            if (i > 1) print "next"
            printf "url %s/v1/names/svc/%d\nrequest PUT\nheader \"Authorization: Bearer %s\"\n", url, i, token
            printf "data {\"address\":\"0x%x0b02\",\"service\":%d,\"ttl\":86400}\n", i, i
        }
    }' | curl --no-progress-meter --parallel --parallel-max 64 --config - >/dev/null
    [[ $(api "$1" /v1/node | jq .names) == "$2" ]] || die "$1 does not hold $2 names"
}

# load NAME URL COUNT: records the rate as NAME and the 99th percentile as NAME.p99.
load() {
    local rate p99 failures
    read -r _ rate p99 failures < <(wrk -t1 -c32 -d2s -s bench/resolve.lua "$2" -- "$3" | grep ^result)
    ((failures == 0)) || die "$failures requests to $1 failed"
    record "$1" "$rate"
    record "$1.p99" "$p99"
}

report() {
    figure "$2" "$(calc "$(median "$1") / 1000")" "thousand a second, p99 $(median "$1.p99") ms"
}

copy_until_told() {
    until [[ -e $WORK/enough ]]; do
        transfer many many:data/big other:data/big
        echo copied
    done
}

start_gateways few
unset 'URL[few]'
FEW_URL=$(<"$WORK/few/state/url")
start_gateways many,other
URL[few]=$FEW_URL
register few $FEW
register many $MANY
reply=$(api many "/v1/resolve?name=svc/$((MANY / 2))")
start_nginx "$WORK" "location = /v1/resolve { default_type application/json; return 200 '$reply\n'; }"

for ((round = 0; round < ${ROUNDS:-5}; round++)); do
    load nginx "$NGINX" $MANY
    load many "${URL[many]}" $MANY
    load few "${URL[few]}" $FEW
done
report nginx "nginx, a fixed reply of $((${#reply} + 1)) bytes"
report many "psmgate, $MANY names"
report few "psmgate, $FEW names"
figure "psmgate's memory with $MANY names" "$(peak_memory "${PID[many]}")" MiB
target "rate over nginx's" "$(calc "$(median many) / $(median nginx)")" '>=' 0.8
target "p99, ms" "$(median many.p99)" '<' 2
target "rate over that with $FEW names" "$(calc "$(median many) / $(median few)")" '>=' 0.8

head -c 512M /dev/urandom >"$WORK/many/data/big"
spawn copier copy_until_told
wait_until answers copier grep -q copied "$WORK/copier.log"
for ((round = 0; round < ${ROUNDS:-3}; round++)); do
    load nginx_busy "$NGINX" $MANY
    load busy "${URL[many]}" $MANY
done
touch "$WORK/enough"
wait "${PID[copier]}" || die "a copy failed: $(tail -n 1 "$WORK/copier.log")"
report nginx_busy "nginx, during psmgate's bulk copy"
report busy "psmgate, during its bulk copy"
target "p99 during a bulk copy, ms" "$(median busy.p99)" '<' 10
