"""Read .wslconfig as people save it, the mount table, and the kernels in /boot."""

import pytest
from wslcuda.target.facts import host_facts, windows_side

MOUNTS = (
    "63 48 8:32 / / rw,relatime - ext4 /dev/sdc rw\n"
    "70 63 0:34 / /usr/lib/wsl/drivers ro - 9p none ro,aname=drivers;fmask=222\n"
    "99 63 0:55 / /win/my\\040d rw,noatime - 9p D:\\134 rw,aname=drvfs;path=D:\\;uid=1000\n"
)


@pytest.mark.parametrize(
    "content",
    [
        b"[wsl2]\nmemory=24GB\n",
        b"\xef\xbb\xbf[WSL2]\r\n\r\n  Memory = 24gb # Most of it\r\nswap=0\r\n",
        b"# Mine\n[wsl2]\nmemory=24576MB\nkernel=C:\\\\100%\\\\k\n[experimental]\nsparseVhd=false",
    ],
)
def test_the_memory_is_read(content):
    assert windows_side.parse_config(content) == {"config_memory_bytes": 24 << 30}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"memory=24GB\n", "[section]"),
        (b"[wsl2]\nmemory=lots\n", "no size"),
        ("[wsl2]\nmemory=24GB".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_malformed_file_is_named_with_its_fault(content, cause):
    assert cause in windows_side.parse_config(content)["config_error"]


@pytest.mark.parametrize(
    ("prefix", "expected"),
    [("/win/my d/env", True), ("/win/my dir/env", False), ("/usr/lib/wsl/drivers/x", False)],
)
def test_a_drive_is_told_by_its_mount_and_not_by_its_path(prefix, expected):
    assert windows_side.list_on_drives(prefix, "", MOUNTS) == [prefix] * expected


@pytest.mark.parametrize(
    ("newest_has", "expected"),
    [("kernel/drivers/video/nvidiafb.ko:", "6.8.0-100"), ("updates/dkms/nvidia.ko.zst:", None)],
)
def test_the_next_kernel_needs_the_module_that_this_one_has(tmp_path, newest_has, expected):
    (tmp_path / "boot").mkdir()
    for kernel, modules in {
        "6.8.0-99": "updates/nvidia-current.ko:",
        "6.8.0-100": newest_has,
    }.items():
        (tmp_path / f"boot/vmlinuz-{kernel}").touch()
        (tmp_path / "lib/modules" / kernel).mkdir(parents=True)
        (tmp_path / "lib/modules" / kernel / "modules.dep").write_text(modules)
    assert host_facts.find_kernel_without_driver(str(tmp_path), "6.8.0-99") == expected
