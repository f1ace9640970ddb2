# shellcheck shell=bash
# Costs that must grow no faster than the work: pages of a folder, excludes, depth, unread streams.
source bench/lib.sh

start_gateways a,b --transports psm2/shm
data=$WORK/a/data

# spend NAME COMMAND...: records the CPU seconds of the gateways and their workers.
spend() {
    local before
    before=$(gateways_cpu a b)
    "${@:2}"
    record "$1" "$(calc "$(gateways_cpu a b) - $before")"
}

page_through() {
    local cursor='' page
    while page=$(api a "/v1/files/data/$1?cursor=$cursor"); do
        [[ ${page: -100} =~ \"next_cursor\":\ ?\"([0-9a-f]+)\" ]] || return 0
        cursor=${BASH_REMATCH[1]}
    done
    return 1
}

# The last exclude leaves every file out, so the walk is all the work.
walk() {
    REPLY=$(post a '/v1/transfers?wait=300' "{\"source\": \"a:data/200000\", \"destination\": \"b:data/none\",
        \"exclude\": [$1\"result-*\"]}")
    [[ $(jq -r .state <<<"$REPLY") == succeeded ]] || die "the walk failed: $REPLY"
}

# One copy takes too few of the kernel's ticks of 10 ms.
copy_five_times() {
    local copy
    for copy in {1..5}; do transfer a "a:data/$1" "b:data/$1.$round.$copy"; done
}

for count in 20000 200000; do
    mkdir "$data/$count"
    (cd "$data/$count" && seq -f 'result-%06g.dat' $count | xargs touch)
done
for depth in 250 500; do
    folder=$data/$depth
    for ((level = 0; level < depth; level++)); do folder+=/d; done
    mkdir -p "$folder"
    for (( ; ${#folder} > ${#data} + 4; )); do
        for name in 1 2 3 4; do echo $name >"$folder/$name"; done
        folder=${folder%/d}
    done
done
excludes=$(for number in {1..25}; do
    printf '"*.tmp%d", "core%d.*", "*[0-9]-old%d-*", "**/cache%d/**", ' "$number"{,,,}
done)

for ((round = 0; round < ${ROUNDS:-3}; round++)); do
    for count in 20000 200000; do spend "pages$count" page_through $count; done
    spend plain walk ''
    spend excludes walk "${excludes#*, }"
    for depth in 250 500; do spend "depth$depth" copy_five_times $depth; done
done
ratio() { calc "$(median "$1") / $(median "$2")"; }
figure "CPU to page through 200,000 entries" "$(median pages200000)" s
target "that over the CPU for 20,000" "$(ratio pages200000 pages20000)" '<=' 15
figure "CPU to walk 200,000 files with 100 excludes" "$(median excludes)" s
target "that over the CPU with one" "$(ratio excludes plain)" '<=' 2
figure "CPU to copy a tree 500 folders deep" "$(calc "$(median depth500) / 5")" s
target "that over the CPU for 250" "$(ratio depth500 depth250)" '<=' 3

address=${URL[a]#http://}
exec {stream}<>"/dev/tcp/${address%:*}/${address#*:}"
printf 'GET /v1/events HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n\r\n' "$address" "$TOKEN" >&"$stream"
read -r -u "$stream" _
target "KiB that the kernel may hold for an unread stream" \
    "$(ss -Htm state established src "$address" | grep -o 'tb[0-9]*' | awk '{ print substr($1, 3) / 1024 }' |
        sort -g | tail -n 1)" '<=' 128
