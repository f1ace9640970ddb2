# shellcheck shell=bash
# Queries of libfabric's name-server protocol with 100,000 services, beside libfabric's own server.
source bench/lib.sh

readonly COUNT=100000
declare -A ADDRESS

uuid_for_port() {
    printf '%02x%02x0000-0000-0000-0000-000000000000' $(($1 & 255)) $(($1 >> 8))
}

fake=$(mktemp -d -t psmgate-bench-XXXXXX) # not in WORK, since the program gets a /dev of its own
at_exit "rm -rf $fake"
port=$((20000 + $$ % 6000 * 2))
ADDRESS=([psmgate]=$HOST:$port [libfabric]=$HOST:$((port + 1)))
start_gateways a --name-server yes --uuid "$(uuid_for_port $port)" --transports none
spawn libfabric env FI_PSM2_UUID="$(uuid_for_port $((port + 1)))" tests/names/with-fake-hfi \
    "$fake" "$HOST" "$BUILD/test-bin/fabric_program" serve $((COUNT + 1))
wait_until answers libfabric grep -q ready "$WORK/libfabric.log"
for server in libfabric psmgate; do "$BUILD/bench-bin/wire_load" "${ADDRESS[$server]}" add $COUNT; done

for clients in 1 8; do
    for ((round = 0; round < ${ROUNDS:-9}; round++)); do
        for server in libfabric psmgate; do
            rate=$("$BUILD/bench-bin/wire_load" "${ADDRESS[$server]}" query $COUNT $clients 1)
            record "$server$clients" "$(calc "$rate / 1000")"
        done
    done
    for server in libfabric psmgate; do
        figure "$server, $clients at a time" "$(median "$server$clients")" "thousand a second"
    done
    target "rate over libfabric's, $clients at a time" \
        "$(calc "$(median "psmgate$clients") / $(median "libfabric$clients")")" '>=' 1
done
