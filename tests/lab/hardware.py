"""Stand-ins for a bare-metal host's PCI bus, firmware, reboot and service manager."""

NVSWITCH = ("0x10de", "0x068000", "0x22a3")
B200 = ("0x10de", "0x030200", "0x2901")
CONNECTX_7 = ("0x15b3", "0x020700", "0x1021")


def plug_in(host, gpu, *others):
    """Add PCI devices. `gpu` is the line that nvidia-smi shows once a driver has been booted."""
    _, device, rest = gpu.split(", ", 2)
    host.write("/etc/lab-cards", f"{device}, {rest}\n")
    script = ["mkdir /etc/lab-pci; cd /etc/lab-pci"]
    for slot, (vendor, kind, number) in enumerate(
        [("0x10de", "0x030000", device[:6].lower()), *others]
    ):
        script.append(f"mkdir {slot}; echo {vendor} > {slot}/vendor; echo {kind} > {slot}/class")
        script.append(f"echo {number} > {slot}/device")
    host.root("\n".join(script) + _MOUNTS)


_MOUNTS = """
mount -t tmpfs lab /sys/bus; mkdir /sys/bus/pci; ln -s /etc/lab-pci /sys/bus/pci/devices
echo 0 > /etc/lab-boot; mount --bind /etc/lab-boot /proc/sys/kernel/random/boot_id
install -m 755 /src/tests/lab/stand_ins/shutdown /usr/sbin
install -m 755 /src/tests/lab/stand_ins/systemctl /usr/bin
"""


def enable_secure_boot(host):
    host.root("""
        mount -t tmpfs lab /sys/firmware; mkdir -p /sys/firmware/efi/efivars
        printf '\\6\\0\\0\\0\\1' \\
            > /sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c
    """)
