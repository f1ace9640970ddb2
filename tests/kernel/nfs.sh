# shellcheck shell=bash
# The kernel's NFS server and client, versions 3 and 4.2, with root squashed. Each of the gateways
# a, b and c has a mount with a cache of its own. d has only local storage, and the served folder.
source tests/kernel/lib.sh

load_modules veth nfsd nfsv3 nfsv4 loop ext4 crc32c_generic
echo 'gate:x:470:470::/:/bin/sh
alice:x:41001:41001::/:/bin/sh
bob:x:41002:41002::/:/bin/sh' >>/etc/passwd
printf 'gate:x:470:\nalice:x:41001:\nbob:x:41002:\nproject:x:41100:alice\n' >>/etc/group
become=(setpriv --reuid gate --regid gate --clear-groups)
as_gate() { "${become[@]}" "$@"; }
# As under the unit, with its drop-in for user exports.
export LAUNCHER="${become[*]} --inh-caps +setuid,+setgid --ambient-caps +setuid,+setgid"
chown gate "$WORK"/{token,cluster.key}

served=$WORK/served
mkdir "$served"
truncate -s 256M "$WORK/disk"
mkfs.ext4 -q "$WORK/disk"
mount -o loop "$WORK/disk" "$served"
mount -t nfsd nfsd /proc/fs/nfsd
mkdir -p /run/rpcbind /run/sendsigs.omit.d
rpcbind
exportfs -o rw,root_squash,no_subtree_check,fsid=0 "10.8.0.0/24:$served"
rpc.mountd
start_server() { rpc.nfsd --grace-time 10 --lease-time 10 4; }
start_server

URL=([a]=http://127.0.0.1:7001 [b]=http://127.0.0.1:7002 [c]=http://127.0.0.1:7003 [d]=http://127.0.0.1:7004)
install -d -o gate "$WORK"/{a,b,c,d}{,/data,/nfs}
# With a network namespace and a host name each, the server takes the mounts for separate clients.
# Within one client it would not recall a delegation.
number=1
for name in a b c; do
    ip netns add $name
    ip link add to-$name up type veth peer name eth0 netns $name
    ip address add 10.8.0.1 peer 10.8.0.$((++number)) dev to-$name
    ip -n $name address add 10.8.0.$number peer 10.8.0.1 dev eth0
    ip -n $name link set eth0 up
done
tree=$WORK/d/data/tree
mkdir -p "$tree/sub/empty"
for size in 0 1 5000 300000 3000000; do random_file "$tree/sub/$size" $size; done
ln -s sub/1 "$tree/link"
ln "$tree/sub/5000" "$tree/second-name"
chown -hR gate "$tree"

# start_clients VERSION PATH: attributes stay cached for ten minutes, so that a stale one would show.
start_clients() {
    local name options=vers=$1,hard,timeo=20,nosharecache,actimeo=600,nolock
    install -d -o gate "$served/$1"/{shared,homes}
    for name in a b c; do
        nsenter --net=/run/netns/$name unshare --uts sh -ec \
            "hostname $name; mount -t nfs -o $options 10.8.0.1:$2 $WORK/$name/nfs"
        launch_gateway $name --transports psm2/shm "${patient[@]}" --export-timeout 10 \
            --export "shared=$WORK/$name/nfs/$1/shared" --export "homes=$WORK/$name/nfs/$1/homes" \
            --user-exports homes
    done
    launch_gateway d --transports psm2/shm "${patient[@]}" --export "served=$served/$1/shared"
    for name in a b c d; do await_gateway $name; done
    [[ $(stat -c %d "$WORK"/{a,b,c}/nfs | sort -u | wc -l) == 3 ]] || die "the mounts share a cache"
    ! touch "$WORK/a/nfs/$1/shared/by-root" 2>/dev/null || die "root is not squashed"
}

same_tree() {
    [[ -z $(rsync -nrlptHc --delete --itemize-changes "$1/" "$2/") ]] || die "$2 differs from $1"
}

shared_storage() {
    transfer d d:data/tree a:shared/tree
    same_tree "$tree" "$top/shared/tree"
    transfer d b:shared/tree d:data/back
    same_tree "$tree" "$WORK/d/data/back"
    rm -r "$WORK/d/data/back"

    local ends
    for ends in 'a:shared/tree b:shared/tree' 'a:shared/tree b:shared/tree/sub/in' \
        'a:shared/tree/sub b:shared/tree' 'd:served/tree a:shared/tree'; do
        attempt d "${ends% *}" "${ends#* }"
        holds "$REPLY" '.status == 400'
    done
    transfer d a:shared/tree 'b,c:shared/tree'
    holds "$REPLY" '.bytes_sent == 0 and all(.destinations[]; .shared_with == "a")'
    transfer d d:data/tree 'a,b,c:shared/once'
    holds "$REPLY" '[.destinations[] | select(.shared_with == null)] | length == 1'
    same_tree "$tree" "$top/shared/once"
    same_tree "$tree" "$top/shared/tree"
}

# b's cache holds an older state of each file, which a's mount then changes.
other_writer() {
    local through_a=$WORK/a/nfs/$version/shared through_b=$WORK/b/nfs/$version/shared
    as_gate cp "$tree/sub/300000" "$through_a/file"
    transfer d b:shared/file d:data/file
    as_gate cp "$tree/sub/3000000" "$through_a/file"
    # Version 4 may have told b of the change, by recalling a delegation.
    [[ $version != 3 || $(stat -c %s "$through_b/file") == 300000 ]] || die "b's cache is not stale"
    attempt d b:shared/file d:data/file '"existing": "update"'
    holds "$REPLY" '.state == "succeeded"'
    cmp "$tree/sub/3000000" "$WORK/d/data/file"

    # The file that keep must spare is one that b remembers as absent.
    [[ ! -e $through_b/late ]]
    as_gate cp "$tree/sub/1" "$through_a/late"
    attempt d d:data/file b:shared/late '"existing": "keep"'
    holds "$REPLY" '.state == "succeeded" and .files_skipped == 1'
    cmp "$tree/sub/1" "$top/shared/late"

    # A change in mid-copy gives the new version whole, or a failure and no file.
    submit b:shared/file d:data/changing
    head -c 3000000 /dev/urandom | as_gate dd of="$through_a/file" bs=1M conv=notrunc,fsync status=none
    REPLY=$(api d "/v1/transfers/$id?wait=300")
    if [[ -e $WORK/d/data/changing ]]; then
        cmp "$top/shared/file" "$WORK/d/data/changing"
    else
        holds "$REPLY" '.state == "failed" and .errors[0].code == "source_changed"'
    fi
    rm -f "$WORK"/d/data/{file,changing}
}

# submit SOURCE DESTINATION: starts a slow copy, sets `id`, and returns when it is under way.
submit() {
    id=$(post d /v1/transfers "{\"source\": \"$1\", \"destination\": \"$2\", \"rate_limit\": 300000}" | jq -r .id)
    wait_until shows d "/v1/transfers/$id" '.bytes_done > 0'
}
shows() {
    api "$1" "$2" | jq -e "$3" >/dev/null
}

users() {
    install -d -m 700 -o alice -g alice "$top/homes/alice"
    install -d -m 700 -o bob -g bob "$top/homes/bob"
    install -d -m 2770 -g project "$top/homes/project"
    install -m 600 -o alice -g alice "$tree/sub/300000" "$top/homes/alice/private"
    attempt a a:homes/alice/private b:homes/project/copy '"user": "alice"'
    holds "$REPLY" '.state == "succeeded"'
    cmp "$top"/homes/{alice/private,project/copy}
    [[ $(stat -c %U:%G "$top/homes/project/copy") == alice:project ]] || die "the copy is not alice's"
    attempt a a:homes/alice/private b:homes/bob/taken '"user": "bob"'
    holds "$REPLY" '(.code // .errors[0].code) == "permission_denied"'
    attempt a a:homes/alice/private b:homes/bob/given '"user": "alice"'
    holds "$REPLY" '(.code // .errors[0].code) == "permission_denied"'
    [[ -z $(ls -A "$top/homes/bob") ]] || die "a refused copy has left a file"
}

server_away() {
    submit d:data/tree/sub/3000000 a:shared/across
    rpc.nfsd 0
    # Attributes come from the cache, so only a request that needs the server finds it gone.
    REPLY=$(api a /v1/files/shared/tree/sub/1 2>/dev/null) || true
    holds "$REPLY" '.status == 503'
    shows a /v1/health 'any(.findings[]; .code == "export_hung")' || die "health does not show it"
    transfer d d:data/tree/sub/5000 a:data/meanwhile
    start_server
    holds "$(api d "/v1/transfers/$id?wait=300")" '.state == "succeeded"'
    cmp "$tree/sub/3000000" "$top/shared/across"
    wait_until shows a /v1/health 'all(.findings[]; .code != "export_hung")'
}

for mount in "3 $served" "4.2 /"; do
    version=${mount%% *}
    top=$served/$version
    start_clients "$version" "${mount#* }"
    for case in shared_storage other_writer users server_away; do
        step "NFS $version: ${case/_/ }"
        $case
    done
    stop_all
    umount "$WORK"/{a,b,c}/nfs
done
