#!/bin/bash
# Runs pytest under qemu, on Debian's kernel with its openvswitch module: run.sh PYTEST [ARG...]
# The guest has no network device. It reads the host's programs and this checkout through
# virtiofs, and what it writes stays in its memory.
set -euo pipefail
if [ $$ != 1 ]; then
    # The first download needs the network, and nothing after it does.
    HERE=$PWD/tests/cloud LOG=$PWD/.dev PASSWORD= KEYSTONE=
    say() { echo "kernel: $*" >&2; }
    die() { say "$*"; exit 1; }
    mkdir -p "$CLOUD_CACHE"
    . "$HERE/cache.sh"
    download_guest_packages
    export GUEST_PACKAGES
    exec unshare --net --mount --pid --fork --kill-child --mount-proc "$0" "$@"
fi
WORK=$PWD/.dev/kernel PYTEST=$1
shift
(($#)) || set -- $(grep -v '^#' tests/kernel/suite.txt)
VERSION=$(ls "$GUEST_PACKAGES/lib/modules")

# Compiling Python is slow under emulation, and the guest cannot keep the result.
"$(dirname "$PYTEST")/python" -m compileall -q commands console node widgets
"$PYTEST" -q --collect-only "$@" >/dev/null

rm -rf "$WORK"
mkdir -p "$WORK"/{lib/modules/$VERSION,initramfs/{bin,modules}}
ln -s "$GUEST_PACKAGES/lib/modules/$VERSION"/* "$WORK/lib/modules/$VERSION/"
depmod -b "$WORK" "$VERSION"
order=10
for module in $(modprobe -d "$WORK" -S "$VERSION" -D -a virtio_pci virtiofs overlay |
    awk '$1 == "insmod" && !seen[$2]++ {print $2}'); do
    cp "$module" "$WORK/initramfs/modules/$((order++)).ko"
done
cp "$GUEST_PACKAGES/bin/busybox" "$WORK/initramfs/bin/"
cp tests/kernel/init "$WORK/initramfs/"
{
    printf 'mkdir -p /lib/modules && mount --bind %q /lib/modules\n' "$WORK/lib/modules"
    printf 'cd %q\nexport NEW_OVN=%q\n' "$PWD" "$NEW_OVN"
    printf '%q ' tests/kernel/guest.sh "$PYTEST" "$@"
} >"$WORK/initramfs/command"
(cd "$WORK/initramfs" && find . | cpio --quiet -o -H newc) >"$WORK/initramfs.cpio"

# Only these are shared, and each is read-only.
mount -t tmpfs tmpfs /run
PYTHON=$(dirname "$(dirname "$(readlink -f "$(dirname "$PYTEST")/python")")")
for directory in /usr /etc "$PYTHON" "$(dirname "$CLOUD_CACHE")" "$PWD"; do
    mkdir -p "/run/shared$directory"
    mount --bind -o ro "$directory" "/run/shared$directory"
done
cp -P /bin /sbin /lib /lib64 /run/shared/
/usr/lib/qemu/virtiofsd --socket-path=/run/files -o source=/run/shared,cache=always,sandbox=chroot \
    >"$WORK/virtiofsd.log" 2>&1 &
until [ -S /run/files ]; do kill -0 $! && sleep 0.1; done

qemu-system-x86_64 -accel tcg -cpu max -smp 2 -m 2G -nodefaults -nic none -display none -no-reboot \
    -object memory-backend-memfd,id=memory,size=2G,share=on -numa node,memdev=memory \
    -chardev socket,id=files,path=/run/files -device vhost-user-fs-pci,chardev=files,tag=host \
    -kernel "$GUEST_PACKAGES/boot/vmlinuz-$VERSION" -initrd "$WORK/initramfs.cpio" \
    -append "console=ttyS0 loglevel=2 panic=-1 mitigations=off" -serial stdio </dev/null |
    tee "$WORK/console.log"
grep -q '^kernel: exit status 0' "$WORK/console.log"
