# shellcheck shell=bash
# Power cuts. dm-log-writes records what reaches stable storage while a gateway, with its export and
# its journal on that disk, receives copies. replay_cuts then examines the disk as each cut leaves it.
source tests/kernel/lib.sh

load_modules loop dm-log-writes crc32c_generic ext4 xfs
export DM_DISABLE_UDEV=1
URL=([a]=http://127.0.0.1:7001 [b]=http://127.0.0.1:7002)
launch_gateway a --transports psm2/shm "${patient[@]}"

rounds=(1 2 3 4 5 6)
sources=$WORK/a/data
for round in "${rounds[@]}"; do
    mkdir -p "$sources/tree$round"/{empty,sub/deep}
    random_file "$sources/version$round" $((round % 2 ? 600000 + round : 3000 + round))
    random_file "$sources/tree$round/large" 700001
    for name in one sub/{two,three} sub/deep/four; do
        random_file "$sources/tree$round/$name" $((round * 1000 + ${#name}))
    done
done
await_gateway a

mark() { dmsetup message disk 0 mark "$1"; }

# record TYPE: leaves the log of its writes in $WORK/log.
record() {
    local disk log round
    rm -f "$WORK"/{disk,log}
    truncate -s 320M "$WORK"/{disk,log}
    disk=$(losetup -f --show "$WORK/disk")
    log=$(losetup -f --show "$WORK/log")
    dmsetup create disk --table "0 $(blockdev --getsz "$disk") log-writes $disk $log"
    "mkfs.$1" -q /dev/mapper/disk
    mkdir -p "$WORK/b"
    mount /dev/mapper/disk "$WORK/b"
    mkdir "$WORK/b/data"
    sync -f "$WORK/b"
    mark start
    launch_gateway b --transports psm2/shm "${patient[@]}"
    await_gateway b
    for round in "${rounds[@]}"; do
        transfer b "a:data/tree$round" "b:data/new$round/tree"
        mark "tree$round"
        transfer b "a:data/version$round" b:data/replaced
        mark "version$round"
    done
    # A copy that is not synced, which shows that the replay can find a loss.
    cp "$sources/version1" "$WORK/b/data/unsynced"
    mark unsynced
    stop b
    umount "$WORK/b"
    dmsetup remove disk
    losetup -d "$disk" "$log"
}

for type in ext4 xfs; do
    step "$type: copying"
    record $type
    step "$type: cutting"
    "$BUILD/test-bin/replay_cuts" "$WORK/log" $type "$sources" "$CUTS" "$WORK"
done
stop_all
