"""Lets a driver read PTX that a newer compiler wrote."""

import re

_DECLARED = re.compile(rb"^\.version (\d+)\.(\d+)", re.MULTILINE)


def newest_ptx(driver_version: int) -> tuple[int, int]:
    """The newest PTX version that a driver reads. CUDA 12.6 brought none, so later 12.x lag by one."""
    major, minor = driver_version // 1000, driver_version % 1000 // 10
    return major - 4, minor - 1 if major == 12 and minor >= 6 else minor


def for_driver(image: bytes, driver_version: int) -> bytes:
    """Lower the `.version` of PTX to the driver's, and leave a binary as it is.

    A compiler declares its own version, whatever the code needs. An instruction that is really too new is
    still refused by the driver.
    """
    declared = None if b"\0" in image[:16] else _DECLARED.search(image)
    if declared is None or (int(declared[1]), int(declared[2])) <= (newest := newest_ptx(driver_version)):
        return image
    return _DECLARED.sub(b".version %d.%d" % newest, image, count=1)
