# shellcheck shell=bash
# 1,000 random kills, freezes, outages, losses and stalls during copies on the software adapter.
#
# FAULTS (1000) are shared among CLUSTERS (8) of three gateways, which run side by side because
# they mostly wait. SEED (1) decides the faults. tests/chaos/chaos.c has the checks.
# The files are in DISK (/var/tmp), and so get direct I/O. ENCRYPT=0 leaves the lanes in clear.
source bench/lib.sh

disk=$(mktemp -d "${DISK:-/var/tmp}/psmgate-bench-XXXXXX")
at_exit "rm -rf $(printf %q "$disk")"
: "${FAULTS:=1000}" "${CLUSTERS:=8}" "${SEED:=1}"
for ((n = 0; n < CLUSTERS; n++)); do
    spawn "chaos$n" env TMPDIR="$disk" TEST_ON_ADAPTER=1 CHAOS_ENCRYPT="${ENCRYPT:-1}" \
        CHAOS_SEED=$((SEED + n * 100000)) \
        CHAOS_FAULTS=$(((FAULTS + CLUSTERS - 1) / CLUSTERS)) "$BUILD/test-bin/test_chaos_chaos"
done
failed=0
for ((n = 0; n < CLUSTERS; n++)); do
    wait "${PID[chaos$n]}" && continue
    failed=$((failed + 1))
    grep '^seed ' "$WORK/chaos$n.log" | tail -n 1
    tail -n 100 "$WORK/chaos$n.log"
done

# count PATTERN: in the rounds' lines, where each fault ends with a semicolon.
count() {
    grep -h '^seed ' "$WORK"/chaos*.log | { grep -oE "$1" || true; } | wc -l
}

figure "copies, each compared with its source" "$(count ' attempts$')"
kinds=(kill stop freeze outage loss stall fecn)
for kind in "${kinds[@]}"; do figure "faults: $kind" "$(count "; $kind ")"; done
figure "time" "$SECONDS" s
target "faults that struck an unfinished copy" "$(count "; ($(IFS='|' && echo "${kinds[*]}")) ")" \
    '>=' "$FAULTS"
target "clusters with a wrong byte, false success, hang or leak" "$failed" '<=' 0
