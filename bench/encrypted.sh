# shellcheck shell=bash disable=SC2317
# One file of 1 GiB, tmpfs to tmpfs, on encrypted lanes, beside curl over HTTPS and rsync over ssh.
source bench/lib.sh

start_gateways a,b --transports ofi --encrypt-lanes yes
start_gateways c,d --transports psm2/shm --encrypt-lanes yes
source_file=$WORK/a/data/big copy=$WORK/b/data/copy
random_bytes $((1 << 30)) >"$source_file"
ln "$source_file" "$WORK/c/data/big"

# Both peers get the cipher that lanes use.
"$BUILD/bin/psmgate" init a --dir "$WORK/etc" --host "$HOST" --owner "$EUID" >/dev/null
https=$HOST:$((next_port++))
start_nginx "$WORK/a/data" "listen $https ssl; ssl_protocols TLSv1.3;
    ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256;
    ssl_certificate $WORK/etc/tls.crt; ssl_certificate_key $WORK/etc/tls.key;"

# ssh starts its own sshd and talks to it through pipes, so that no login is offered on any port.
for key in host user; do ssh-keygen -q -t ed25519 -N '' -f "$WORK/$key.key"; done
((EUID)) || mkdir -p /run/sshd
cat >"$WORK/sshd.conf" <<END
HostKey $WORK/host.key
AuthorizedKeysFile $WORK/user.key.pub
StrictModes no
END
cat >"$WORK/ssh.conf" <<END
ProxyCommand $(command -v sshd) -i -f $WORK/sshd.conf
IdentityFile $WORK/user.key
UserKnownHostsFile $WORK/known_hosts
Ciphers aes128-gcm@openssh.com
BatchMode yes
END
echo "source $(<"$WORK/host.key.pub")" >"$WORK/known_hosts"

run_ofi() { transfer a a:data/big b:data/copy; }
run_psm2() { transfer c c:data/big d:data/copy; }
run_curl() { curl -sSf --cacert "$WORK/etc/ca.crt" -o "$copy" "https://$https/big"; }
run_rsync() { rsync -W -e "ssh -F $WORK/ssh.conf" "source:$source_file" "$copy"; }
after_run() {
    [[ $1 == curl || $1 == rsync || $(jq .encrypted <<<"$REPLY") == true ]] || die "$1 was in clear"
    cmp "$source_file" "$WORK"/[bd]/data/copy
    rm "$WORK"/[bd]/data/copy
}
race 5 ofi psm2 curl rsync

for name in ofi psm2 curl rsync; do
    figure "$name" "$(median "$name")" "s, $(median "$name.cpu") CPU seconds"
done
fastest=$(least "$(median curl)" "$(median rsync)")
target "ofi: speed over the fastest peer's" "$(calc "$fastest / $(median ofi)")" '>=' 1.3
figure "psm2/shm: speed over the fastest peer's" "$(calc "$fastest / $(median psm2)")"
target "largest process, MiB" "$(gateways_peak_memory a b c d)" '<' 64
