# shellcheck shell=bash disable=SC2034
# What the labs share. They run as root in the virtual machine, at the tree's top.
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C PATH=$BUILD/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/root
# shellcheck source=scripts/gateways.sh
source scripts/gateways.sh

WORK=/dev/shm/lab
mkdir "$WORK"
make_secrets
ip link set lo up
trap '(($? == 0)) || tail -n 12 "$WORK"/*.log' EXIT

# The kernel loads some modules by itself, through this.
printf '#!/bin/sh\nexec /sbin/modprobe -d "%s" "$@"\n' "$KERNEL" >/run/modprobe
chmod +x /run/modprobe
echo /run/modprobe >/proc/sys/kernel/modprobe
load_modules() { /run/modprobe -a "$@"; }

step() { printf '%4d s  %s\n' "$SECONDS" "$1"; }

# An emulated processor is slow enough to look like a fault, and to be used up by polling.
export PATIENCE=300
patient=(--stall-timeout 120 --conn-timeout 60 --export-timeout 120 --prog-interval 100000 --name-server no)

# holds JSON FILTER
holds() {
    jq -e "$2" <<<"$1" >/dev/null || die "$2 does not hold for $1"
}

# attempt NAME SOURCE DESTINATION [MEMBERS]: sets REPLY to the transfer once it ends, or the refusal.
attempt() {
    REPLY=$(post "$1" '/v1/transfers?wait=300' \
        "{\"source\": \"$2\", \"destination\": \"$3\"${4:+, $4}}" 2>/dev/null) || true
}

random_file() {
    head -c "$2" /dev/urandom >"$1"
}
