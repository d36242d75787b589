import numpy as np
import pytest

from specrun.devices.cuda.guard_zones import pattern
from specrun.dtypes import SCALARS


def test_zones_differ_in_every_byte():
    zones = np.stack([pattern(SCALARS["u8"], zone) for zone in range(64)])
    assert all(len(set(column)) == 64 for column in zones.T[:512])


@pytest.mark.parametrize("name", ["f16", "f32", "f64"])
def test_adding_zero_changes_every_float_of_a_zone(name):
    zone = pattern(SCALARS[name], 3).view(SCALARS[name].storage)
    bits = f"u{zone.itemsize}"
    with np.errstate(invalid="ignore"):
        assert np.all((zone + 0).view(bits) != zone.view(bits))
