# shellcheck shell=bash
# What the tests of the image and the packages share: podman with a store of its own, and a Debian
# base image that is made here, so that no registry is needed. They run as root, at the tree's top.
set -euo pipefail
export LC_ALL=C DISABLE_HC_SYSTEMD=true # the tests run health checks themselves

die() {
    echo "FAILED: $*" >&2
    exit 1
}
step() { printf '\n== %s\n' "$1"; }

((EUID == 0)) || die "run this as root"
scripts/install-packages scripts/packages/{build,package,deploy}.txt
STORE=$PWD/build-deploy
WORK=$(mktemp -d -t psmgate-deploy-XXXXXX)
BASE=localhost/debian:bookworm-slim

podman() {
    command podman --root "$STORE/containers" --runroot /run/psmgate-deploy --runtime runc \
        --cgroup-manager=cgroupfs --events-backend=file "$@"
}
# run OPTION... IMAGE [COMMAND...]
run() {
    podman run --pull=never --ulimit nofile=1024:1024 --ulimit nproc=1024:1024 "$@"
}
build_image() {
    podman build --isolation chroot --pull=never --network=host --layers --format docker "$@"
}
trap 'podman rm --all --force --volumes --time 0 >/dev/null; rm -rf "$WORK"' EXIT

wait_until() {
    local deadline=$((SECONDS + 60))
    until "$@" &>/dev/null; do
        ((SECONDS < deadline)) || die "gave up waiting for: $*"
        sleep 0.1
    done
}

mkdir -p "$STORE"
if ! podman image exists $BASE; then
    step "The base image"
    mmdebstrap --quiet --variant=apt --dpkgopt='path-exclude=/usr/share/doc/*' \
        --dpkgopt='path-exclude=/usr/share/locale/*' bookworm "$WORK/base.tar"
    podman import --quiet "$WORK/base.tar" $BASE
fi
