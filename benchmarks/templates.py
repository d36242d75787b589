"""The built-in templates beside CuPy's own operations, on 256M f32 values. Needs a GPU."""

import json
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy

from specrun.data.contents import Contents
from specrun.devices.cuda.compare import GpuBytes
from specrun.devices.cuda.device import CudaDevice
from specrun.devices.protocol import SessionSettings
from specrun.plan.build import plan_case
from specrun.plan.model import Plan
from specrun.spec.cases import load

SIDE = 16384
COUNT = SIDE * SIDE
ROUNDS = 15

# Each template's settings, the shapes of `x` and `y`, and the same work in CuPy as one operation.
CONTESTS: dict[str, tuple[dict[str, str], list[int], list[int], Callable[[Any, Any], Any]]] = {
    "map": ({"formula": "x * 2.5"}, [COUNT], [COUNT], lambda x, y: cupy.multiply(x, 2.5, out=y)),
    "reduce": ({"from": "x"}, [COUNT], [1], lambda x, y: x.sum()),
    "transpose": ({"from": "x"}, [SIDE, SIDE], [SIDE, SIDE], lambda x, y: cupy.copyto(y, x.T)),
    "scan": ({"from": "x"}, [COUNT], [COUNT], lambda x, y: cupy.cumsum(x)),
}


def milliseconds(work: Callable[[], Any]) -> float:
    times = []
    for _ in range(ROUNDS + 1):
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        start.record()
        work()
        end.record()
        end.synchronize()
        times.append(cupy.cuda.get_elapsed_time(start, end))
    return statistics.median(times[1:])


def plan_for(template: str, device: CudaDevice, folder: Path) -> Plan:
    settings, x_shape, y_shape, _ = CONTESTS[template]
    spec = {
        "modules": {"main": {"template": template, "with": settings | {"to": "y"}}},
        "buffers": {
            "x": {"type": "f32", "shape": x_shape, "random": {"min": 0, "max": 1}},
            "y": {"type": "f32", "shape": y_shape},
        },
        "assert": ["all(y >= 0)"],
    }
    path = folder / f"{template}.yaml"
    path.write_text(json.dumps(spec))
    (case,) = load(str(path), {})
    return plan_case(case, device.target)


def floats(content: Any, shape: list[int]) -> Any:
    """A large buffer is read as `GpuBytes`, and a small one as a NumPy array."""
    return (content.array if isinstance(content, GpuBytes) else content).view(cupy.float32).reshape(shape)


def contest(template: str, device: CudaDevice, folder: Path) -> tuple[float, float]:
    """The times of the template and of CuPy, after checking that they agree."""
    _, x_shape, y_shape, peer = CONTESTS[template]
    plan = plan_for(template, device, folder)
    with device.open(plan, Contents(plan.dataset), SessionSettings()) as session:
        ready = [session.prepare(launch) for launch in plan.launches]
        ours = milliseconds(lambda: [launch.start() for launch in ready])
        x = floats(session.read("x"), x_shape)
        got = floats(session.read("y"), y_shape)
        y = cupy.empty(y_shape, cupy.float32)
        theirs = milliseconds(lambda: peer(x, y))
        result = peer(x, y)
        # CuPy adds in f32, so its long sums drift.
        assert cupy.allclose(got, y if result is None else result, rtol=1e-3), template
    return ours, theirs


def main() -> None:
    device = CudaDevice(0)
    print(f"{device.target.name}, CuPy {cupy.__version__}, {COUNT:,} f32 values, median of {ROUNDS}")
    print(f"{'template':10} {'specrun':>10} {'CuPy':>10} {'speed':>7}")
    with tempfile.TemporaryDirectory() as folder:
        for template in CONTESTS:
            ours, theirs = contest(template, device, Path(folder))
            print(f"{template:10} {ours:7.3f} ms {theirs:7.3f} ms {theirs / ours:7.0%}", flush=True)


if __name__ == "__main__":
    main()
