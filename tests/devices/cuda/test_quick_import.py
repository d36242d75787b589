import subprocess
import sys

SCRIPT = """
import sys
from specrun.devices.cuda.quick_import import import_cupy
import_cupy()
print("cupy" in sys.modules, "ml_dtypes" in sys.modules)
import ml_dtypes
"""


def test_cupy_is_imported_without_ml_dtypes_which_stays_importable():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).split() == ["True", "False"]
