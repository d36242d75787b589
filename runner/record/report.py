"""The text that `specrun record` prints: the kernels of a program, and what was kept and left out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from specrun.kernels.names import demangle, shortest_names
from specrun.record.capture.recorder import CaptureSummary
from specrun.record.capture.selection import SeenKernel
from specrun.record.specs.replay import RecordedSpec
from specrun.results import counted

_LONGEST_NAME = 160
_MOST_NAMED = 10
_IN_GRAPH = "its launches in a CUDA graph cannot be captured"


def kernel_list(summary: CaptureSummary) -> Iterator[str]:
    """The lines of `--list`, with the most launched kernel first."""
    kernels = sorted((each for each in summary.kernels if each.is_chosen), key=lambda each: -each.launches)
    if kernels:
        yield "launches  kernel"
    for kernel, name in zip(kernels, _names(kernels), strict=True):
        yield f"{kernel.launches:>8,}  {name}{'  (in a CUDA graph too)' if kernel.is_in_graph else ''}"


def spec_line(recorded: RecordedSpec) -> str:
    launch, code = recorded.launch, recorded.code
    subject = f"launch {launch.number:,} of `{_name(launch.symbol)}`"
    if launch.outcome not in ("finished", "unfinished"):
        subject += f", which failed with {launch.outcome}"
    if not code:
        return f"left out: {subject}: {recorded.reason}."
    module = "PTX" if code.source.language == "ptx" else "a cubin, which needs a GPU"
    runs = f"bound to {code.source.origin.file}" if code.is_source else f"with {module}"
    if launch.outcome != "finished":
        return f"FAULT {recorded.spec}: {subject}, {runs}. {recorded.remark}."
    return f"kept {recorded.spec}: {subject}, {runs}." + (recorded.remark and f" Warning: {recorded.remark}.")


def problem_lines(summary: CaptureSummary, is_listing: bool) -> Iterator[str]:
    """What the program did that was not captured, and why."""
    chosen = [kernel for kernel in summary.kernels if kernel.is_chosen]
    yield from (f"error while recording: {error}" for error in summary.errors)
    for kernel, name in () if is_listing else zip(chosen, _names(chosen), strict=True):
        for reason in (*kernel.left_out, *[_IN_GRAPH] * kernel.is_in_graph):
            yield f"left out: `{_cut(name)}`: {reason}."
    for fault in summary.missed_faults:
        last = f" The last one before the error was of `{_name(fault.symbol)}`." if fault.symbol else ""
        yield f"A launch that was not copied failed with {fault.error}.{last}"
        yield "To keep it, choose its kernel and add `--until-fault`."
    if not summary.processes:
        yield "The program did not use CUDA, or it cleared CUDA_INJECTION64_PATH from its environment."
    elif not summary.kernels:
        yield "The program launched no kernel."
    elif not chosen:
        names = [f"`{_cut(name)}`" for name in dict.fromkeys(_names(summary.kernels))]
        more = f", and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
        yield f"None of the program's kernels was chosen. It launched {', '.join(names[:_MOST_NAMED])}{more}."


def totals(summary: CaptureSummary, recorded: Sequence[RecordedSpec]) -> str:
    chosen = [kernel for kernel in summary.kernels if kernel.is_chosen]
    others = len(summary.kernels) - len(chosen)
    launches = counted(sum(kernel.launches for kernel in chosen), "launch", "launches")
    text = f"Wrote {counted(sum(bool(each.spec) for each in recorded), 'spec')} from {launches}"
    text += f" of {counted(len(chosen), 'kernel')}."
    if any(kernel.launches > len(kernel.shapes) > 0 for kernel in chosen):
        text += " A launch that repeats an earlier one's shape gets none."
    return text + (f" Not chosen: {counted(others, 'other kernel')}." if others else "")


def _names(kernels: Sequence[SeenKernel]) -> list[str]:
    return shortest_names([demangle(kernel.symbol) for kernel in kernels])


def _name(symbol: str) -> str:
    return _cut(shortest_names([demangle(symbol)])[0])


def _cut(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}..."
