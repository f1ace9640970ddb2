# shellcheck shell=bash
# A report over 64 gateways and a day of history, beside one over a single other gateway.
source bench/lib.sh

scripts/sample-sysfs make "$WORK/sys"
names=(n{01..64})
for name in "${names[@]}"; do
    mkdir -m 700 "$WORK/$name" "$WORK/$name/state"
    "$BUILD/bench-bin/past_day" "$WORK/$name/state"
done
start_gateways "$(IFS=, && echo "${names[*]}")" --sysfs-root "$WORK/sys" --transports none

why() {
    PSMGATE_URL=${URL[n01]} PSMGATE_TOKEN=$TOKEN "$BUILD/bin/psmgate" why "$@" >"$WORK/answer"
    [[ $(<"$WORK/answer") == *"The fabric was clean"* ]] || die "$(<"$WORK/answer")"
}
run_one() { why --nodes n02 --from 23.9h; }
run_all() { why --nodes 'n[01-64]' --from 23.9h; }
run_job() { why --job 1; }
run_one_series() { api n01 '/v1/report?nodes=n02&from=23.9h' >/dev/null; }
run_all_series() { api n01 '/v1/report?nodes=n%5B01-64%5D&from=23.9h' >/dev/null; }
race 15 one all job one_series all_series

figure "psmgate why, one node" "$(calc "$(median one) * 1000")" ms
figure "psmgate why, 64 nodes" "$(calc "$(median all) * 1000")" ms
figure "psmgate why --job, on 64 nodes" "$(calc "$(median job) * 1000")" ms
target "64 nodes over one" "$(calc "$(median all) / $(median one)")" '<' 10
figure "curl, with series of 120 points, one node" "$(calc "$(median one_series) * 1000")" ms
figure "curl, with series of 120 points, 64 nodes" "$(calc "$(median all_series) * 1000")" ms
target "64 nodes over one, with series" "$(calc "$(median all_series) / $(median one_series)")" '<' 10
