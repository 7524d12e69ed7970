#!/usr/bin/env bash
# Runs a shell script on an emulated Ice Lake, so that a machine without AVX-512 can execute the IFMA lanes.
#
#     tools/emulate-ifma.sh PATH… <<<'SCRIPT'
#
# The guest has one core, no network, BusyBox, and each PATH (a program with its libraries, a file or a folder) at the
# same place as here. The script starts in the current directory; its output and exit status become this one's. A
# second on the guest's clock is 10^9 instructions, which says nothing about time on a real CPU.
#
# A program must have blst's `portable` feature, as in a build of the whole workspace, or blst gives wrong results there.
#
# Needs these Debian packages:
#     binutils bochs bochs-term bochsbios vgabios busybox-static cpio genisoimage isolinux syslinux-common
set -euo pipefail

cache="${CARGO_TARGET_DIR:-$(dirname "$0")/../target}/emulator"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
mkdir -p "$cache" "$work"/{disc,root/{bin,dev,proc,tmp},"root$PWD"}

# The cloud kernel has the fewest drivers to start, and is quick to decompress.
if [ ! -s "$cache/vmlinuz" ]; then
    package="$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ { print $2 }')"
    (cd "$work" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$package")
    dpkg-deb --fsys-tarfile "$work"/*.deb | tar --extract --to-stdout --wildcards './boot/vmlinuz-*' >"$work/vmlinuz"
    mv "$work/vmlinuz" "$cache/vmlinuz"
fi

for path in "$@"; do
    mapfile -t libraries < <(ldd "$path" 2>/dev/null | grep -o '/[^ ]*')
    path="$(realpath --no-symlinks "$path")"
    cp --recursive --dereference --parents "$path" "${libraries[@]}" "$work/root"
    # Bochs 2.7 gets the carry of ADOX wrong and cannot hide the instruction. In the guest's copy of a program, blst's
    # CPU detection therefore returns at once (0xc3), which leaves blst on its code for baseline x86-64.
    if offset="$(objdump --file-offsets --disassemble=__blst_cpuid "$path" 2>/dev/null |
        grep -oP '<__blst_cpuid> \(File Offset: \K\w+(?=\):)')"; then
        printf '\xc3' | dd of="$work/root$path" bs=1 seek=$((offset)) conv=notrunc status=none
    fi
done
cp /bin/busybox "$work/root/bin"
{ printf 'cd %q\n' "$PWD" && cat; } >"$work/root/script"
# The serial ports carry the kernel's log, the script's output and its status. Closing a port waits until it is drained.
cat >"$work/root/init" <<'INIT'
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
stty -F /dev/ttyS1 115200 raw
stty -F /dev/ttyS2 115200 raw
set -o pipefail
{ grep -qw avx512ifma /proc/cpuinfo || { echo "The guest's kernel turned AVX-512 off." && false; } && sh /script; } </dev/null 2>&1 | cat >/dev/ttyS1
echo $? >/dev/ttyS2
poweroff -f
INIT
chmod +x "$work/root/init"
(cd "$work/root" && find . | cpio --quiet --create --format newc) >"$work/disc/initrd"

# Bochs reports sizes for the compacted XSAVE formats that Linux rejects, along with AVX-512, so both are hidden.
options="console=ttyS0,115200 quiet panic=-1 reboot=triple clearcpuid=xsaves,xsavec,fsrm,pku mitigations=off nokaslr"
options+=" cryptomgr.notests init_on_alloc=0 tsc=reliable tsc_early_khz=1000000"
echo "DEFAULT vmlinuz initrd=initrd $options" >"$work/disc/isolinux.cfg"
cp "$cache/vmlinuz" /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 "$work/disc"
cd "$work"
genisoimage -quiet -o disc.iso -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table disc

cat >bochsrc <<'BOCHS'
cpu: model=corei7_icelake_u, ips=1000000000, reset_on_triple_fault=0
memory: guest=512, host=512
romimage: file=/usr/share/bochs/BIOS-bochs-latest, options=fastboot
vgaromimage: file=/usr/share/vgabios/vgabios.bin
ata0-master: type=cdrom, path=disc.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=kernel.log
com2: enabled=1, mode=file, dev=output
com3: enabled=1, mode=file, dev=status
display_library: term
speaker: enabled=0
sound: driver=dummy
log: bochs.log
panic: action=fatal
BOCHS
touch kernel.log output status
# Debian's build starts in its debugger: continue, and quit if it stops there again.
printf 'continue\nquit\n' >commands
TERM=vt100 bochs -f bochsrc -rc commands </dev/null >debugger.log 2>&1 &
bochs=$!
trap 'kill -KILL "$bochs" 2>/dev/null || true; rm -rf "$work"' EXIT
tail --lines +1 --follow --pid "$bochs" output

if [ ! -s status ]; then
    echo "The guest stopped before the script ended." >&2
    tail --lines 20 kernel.log bochs.log debugger.log >&2
    exit 2
fi
exit "$(<status)"
