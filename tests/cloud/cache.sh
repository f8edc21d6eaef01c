# Builds what is the same in every cloud lab, once: the guest's files and the empty databases.
# A folder's name has a hash of what it was built from. It appears only when it is complete.

hash_of() { cat "$@" | sha256sum | cut -c1-12; }

GUEST_PACKAGES=$CLOUD_CACHE/guest-packages
GUEST=$CLOUD_CACHE/guest-$(hash_of "$HERE"/guest/* "$HERE/cache.sh")
DATABASES=$CLOUD_CACHE/databases-$(hash_of "$HERE"/{.,../lab}/requirements.txt "$HERE/cache.sh" - \
    <<<"$PASSWORD $KEYSTONE $(dpkg-query -W mariadb-server)")

# Two labs may build the same folder at once. The first to finish is kept.
publish() { mv -T "$1" "$2" 2>/dev/null || rm -rf "$1"; }  # BUILT FINAL

# These are unpacked and not installed: the host needs no second kernel.
download_guest_packages() {
    [ ! -d "$GUEST_PACKAGES" ] || return 0
    say "downloading the guest's kernel and busybox"
    local dir kernel package; dir=$(mktemp -d "$CLOUD_CACHE/part.XXXX")
    (
        cd "$dir" && apt-get update -qq &&
            kernel=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends:/ {print $2; exit}') &&
            apt-get download -qq busybox-static "$kernel"
    ) >"$LOG/apt.log" 2>&1 || die "apt failed; see $LOG/apt.log"
    for package in "$dir"/*.deb; do dpkg -x "$package" "$dir" && rm "$package"; done
    publish "$dir" "$GUEST_PACKAGES"
}

cache_guest() {
    [ ! -d "$GUEST" ] || return 0
    local dir module order=10; dir=$(mktemp -d "$CLOUD_CACHE/part.XXXX")
    mkdir -p "$dir"/root/{bin,dev,proc,sys,modules}
    cp "$GUEST_PACKAGES/bin/busybox" "$dir/root/bin/"
    cp "$HERE"/guest/* "$dir/root/"
    # Each comes after those that it needs.
    for module in virtio_ring virtio virtio_pci_{modern,legacy}_dev virtio_pci failover net_failover \
        virtio_net button evdev; do
        cp "$(find "$GUEST_PACKAGES" -name "$module.ko")" "$dir/root/modules/$((order++))-$module.ko"
    done
    (cd "$dir/root" && find . | cpio --quiet -o -H newc) >"$dir/initramfs"
    rm -r "$dir/root"
    cp "$GUEST_PACKAGES"/boot/vmlinuz-* "$dir/kernel"
    qemu-img create -q -f qcow2 "$dir/disk" 1M
    publish "$dir" "$GUEST"
}

manage() {  # PROJECT ARG...
    "$1-manage" --config-file "$ETC/node1/$1-api/$1"*.conf "${@:2}"
}

make_nova_databases() {
    manage nova api_db sync &&
        manage nova cell_v2 map_cell0 --database_connection "$(database_url nova_cell0)" &&
        manage nova cell_v2 create_cell --name cell1 --database_connection "$(database_url nova)" \
            --transport-url '{scheme}://{username}:{password}@{hostname}:{port}/' &&
        manage nova db sync
}

make_other_databases() {
    local keystone=(keystone-manage --config-file "$ETC/keystone.conf")
    "${keystone[@]}" db_sync &&
        "${keystone[@]}" bootstrap --bootstrap-password $PASSWORD --bootstrap-public-url $KEYSTONE &&
        manage placement db sync && manage glance db sync &&
        neutron-db-manage --config-file "$ETC/neutron.conf" upgrade heads
}

cache_databases() {
    [ ! -d "$DATABASES" ] || return 0
    say "making the databases, once"
    local name dir
    mkdir -p /run/mysqld /var/log/{nova,glance,placement}
    install_mariadb
    start_mariadb
    wait_for $SLOW MariaDB mariadb -e 'select 1'
    for name in keystone neutron placement glance nova nova_api nova_cell0; do
        mariadb -e "create database $name character set utf8"
    done
    make_nova_databases >"$LOG/nova-manage.log" 2>&1 &
    make_other_databases >"$LOG/db-manage.log" 2>&1 || die "see $LOG/db-manage.log"
    wait $! || { cat /var/log/nova/* >>"$LOG/nova-manage.log"; die "see $LOG/nova-manage.log"; }
    mariadb-admin shutdown
    wait "$(</run/mariadb.pid)"
    dir=$(mktemp -d "$CLOUD_CACHE/part.XXXX")
    mv "$DATA"/mysql/* "$dir/"
    publish "$dir" "$DATABASES"
}
