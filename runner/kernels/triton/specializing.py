"""Compile a launch by running Triton's own launcher up to the point where it would start the kernel.

So the types, the constants and the alignment of pointers are those of the code that the user ships.
"""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import triton
from triton._C import libtriton
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime import Autotuner
from triton.runtime.errors import OutOfResources, PTXASError

from specrun.data.buffers import TensorMap
from specrun.kernels import cache
from specrun.kernels.compiler.options import Architecture
from specrun.kernels.triton.loading import layers_of, user_files
from specrun.kernels.triton.messages import PassedValue, Specialization, TritonBinary, TritonRequest
from specrun.kernels.triton.stand_ins import TensorStandIn
from specrun.results import counted, mistake
from specrun.target import MAX_THREADS_PER_BLOCK, WARP_SIZE

# Triton's autotuner skips a config that raises one of these.
_UNUSABLE_CONFIG = (OutOfResources, CompileTimeAssertionFailure, PTXASError)
# The version to write if the driver has to compile the PTX. Triton's default may be too new for it.
_PORTABLE_PTX = 84
_SWIZZLES = (0, 32, 64, 128)
_DEFAULT_OPTIONS = {"num_ctas": 1}


class Specializer:
    """Compiles one launch of a kernel, once for each of its autotune configs."""

    def __init__(self, kernel: Any, request: TritonRequest) -> None:
        self._kernel, self._request = kernel, request
        self.specializations: list[Specialization] = []
        self.notes: list[str] = []
        self._given: dict[str, Any] = {}
        self._configs: list[str] = []
        self._zeroed: tuple[str, ...] = ()
        self._compile = triton.compiler.compile

    def run(self, arguments: dict[str, Any]) -> None:
        self._given = arguments
        if not Architecture(self._request.capability).runs_natively_on(self._request.target):
            arguments = {"ptx_version": _PORTABLE_PTX} | arguments
        triton.compiler.compile = self._cached_compile
        *decorators, function = layers_of(self._kernel)
        for tuner in (each for each in decorators if isinstance(each, Autotuner)):
            tuner.run = lambda tuner=tuner, **values: self._run_each_config(tuner, values)
        launch = function.run
        function.run = lambda **values: self._record(function, values, *launch(**values))
        self._kernel.run(grid=(1,), warmup=True, **arguments)

    def _run_each_config(self, tuner: Any, values: dict[str, Any]) -> None:
        configs, errors = self._chosen_configs(tuner, values), []
        for config in configs:
            options = config.all_kwargs().items()
            self._configs.append(
                ", ".join(f"{key}={value}" for key, value in options if _DEFAULT_OPTIONS.get(key) != value)
            )
            configured = values | config.all_kwargs()
            tensors = [each for each in configured.values() if isinstance(each, TensorStandIn)]
            for tensor in tensors:
                tensor.is_zeroed = False
            if config.pre_hook:
                config.pre_hook(configured)
            self._zeroed = tuple(each.value.buffer for each in tensors if each.is_zeroed)
            try:
                tuner.fn.run(**configured)
            except _UNUSABLE_CONFIG as error:
                errors.append(error)
            self._configs.pop()
        if len(errors) == len(configs):
            raise errors[0]
        if errors:
            self.notes.append(
                f"`{self._request.kernel}` has {counted(len(errors), 'autotune config')} that Triton skips "
                "too, for a failed `static_assert` or a lack of resources"
            )

    def _chosen_configs(self, tuner: Any, values: dict[str, Any]) -> list[Any]:
        """The configs that the autotuner would try, and that agree with any values that `args` gives."""
        if len(tuner.configs) > 1:
            # A pruning function may look for an argument among the positional ones or among the keywords.
            if tuner.early_config_prune:
                tuner.configs = list(tuner.early_config_prune(tuner.configs, dict(values), **values))
            tuner.early_config_prune, tuner.nargs = None, {}
            fixed = {key for config in tuner.configs for key in config.all_kwargs()}
            tuner.configs = tuner.prune_configs({key: values[key] for key in values.keys() - fixed})
        configs = [
            config
            for config in tuner.configs
            if all(self._given.get(key, value) == value for key, value in config.all_kwargs().items())
        ]
        if not configs:
            title = f"no autotune config of `{self._request.kernel}` fits these arguments"
            fix = "Leave out the values that the configs set, or give those of one config."
            raise mistake(title, self._request.position, fix, detail="\n".join(map(str, tuner.configs[:10])))
        return configs

    def _cached_compile(self, source: Any, target: Any, options: dict[str, Any]) -> tuple[Any, TritonBinary]:
        """Replace Triton's cache, whose key lacks the file's path, and so would mix up findings' files."""
        library, files = Path(libtriton.__file__).stat(), user_files(self._request.source)
        key = cache.digest(
            repr(
                (triton.__version__, library.st_size, library.st_mtime_ns, Path(__file__).stat().st_mtime_ns)
            ),
            repr(
                (
                    source.hash(),
                    source.signature,
                    target,
                    options,
                    libtriton.get_cache_invalidating_env_vars(),
                )
            ),
            repr((Path.cwd(), files)),
            *(Path(file).read_bytes() for file in files),
        )
        if parts := cache.load("modules", key):
            return source, _binary(*parts)
        with tempfile.TemporaryDirectory(prefix="specrun-") as folder:
            triton.knobs.cache.dir = folder
            compiled = self._compile(source, target=target, options=options)
        metadata = json.dumps(compiled.metadata._asdict(), default=str)
        parts = [metadata.encode(), compiled.asm["ptx"].encode(), compiled.asm["cubin"]]
        cache.store("modules", key, parts)
        return source, _binary(*parts)

    def _record(self, function: Any, values: dict[str, Any], source: Any, binary: TritonBinary) -> None:
        for used, limit, resource in (
            (binary.shared, self._request.target.max_shared, "shared memory"),
            (binary.warps * WARP_SIZE, MAX_THREADS_PER_BLOCK, "threads"),
        ):
            if used > limit:
                raise OutOfResources(used, limit, resource)
        values = {each.name: each.default for each in function.params if each.has_default} | values
        del values["grid"], values["warmup"]
        tiles = iter(binary.tiles)
        leaves = [
            leaf
            for name, kind in source.signature.items()
            for leaf in _leaves(name, kind, values[name], tiles)
        ]
        plain = ((name, getattr(value, "value", value)) for name, value in values.items())
        numbers = {name: value for name, value in plain if isinstance(value, int | float)}
        self.specializations.append(
            Specialization(
                binary,
                tuple(each for each in leaves if each.type != "constexpr"),
                {
                    each.name: getattr(each.value, "__name__", str(each.value))
                    for each in leaves
                    if each.type == "constexpr"
                },
                {name: value for name, value in numbers.items() if name in self._given},
                {name: value for name, value in numbers.items() if name not in self._given},
                "; ".join(self._configs),
                self._zeroed,
            )
        )


def _binary(stored: bytes, ptx: bytes, cubin: bytes) -> TritonBinary:
    metadata = json.loads(stored)
    return TritonBinary(
        symbol=metadata["name"],
        ptx=ptx.decode(),
        cubin=cubin,
        warps=metadata["num_warps"],
        blocks_per_program=metadata["num_ctas"],
        shared=metadata["shared"],
        scratch=metadata["global_scratch_size"],
        is_cooperative=metadata["launch_cooperative_grid"],
        tiles=tuple(
            (tuple(each["block_size"]), _SWIZZLES[each["swizzle"]])
            for each in metadata["tensordesc_meta"] or ()
        ),
    )


def _leaves(
    name: str, kind: Any, value: Any, tiles: Iterator[tuple[tuple[int, ...], int]]
) -> Iterator[PassedValue]:
    """What the kernel receives for an argument. Tuples and tensor descriptors become several values."""
    if isinstance(kind, tuple):
        for index, (inner, item) in enumerate(zip(kind, value, strict=True)):
            yield from _leaves(f"{name}[{index}]", inner, item, tiles)
    elif kind.startswith("tensordesc"):
        (box, swizzle), tensor, size = next(tiles), value.base.value, value.base.element_size()
        strides, steps = tuple(stride * size for stride in value.strides[:-1]), (1,) * len(box)
        where = tensor.buffer, tensor.offset, tensor.type, tuple(value.shape), strides
        yield PassedValue(name, "tensordesc", TensorMap(*where, box, steps, swizzle, value.padding == "nan"))
        yield from _leaves(f"{name}.shape", ("i32",) * len(box), value.shape, tiles)
        yield from _leaves(f"{name}.strides", ("i64",) * len(box), value.strides, tiles)
    else:
        yield PassedValue(name, kind, value.value if isinstance(value, TensorStandIn) else value)
