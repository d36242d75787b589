"""How a warp moves through a function when its lanes run in step, and which registers differ between lanes.

The blocks are put in an order in which each loop is contiguous, and the warp always runs the first block at
which any lane waits. So lanes that take different branches meet again as early as they can.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from specrun.ptx.analysis.control_flow import BasicBlock
from specrun.ptx.analysis.def_use import read_by, written_by
from specrun.ptx.analysis.graphs import reachable
from specrun.ptx.syntax import Instruction, Name

# The target of a lane that ends. It comes after every block.
END = 1 << 30
JUMPS = ("bra", "ret", "exit")


@dataclass
class FlowStep:
    """A basic block, or the empty one at the end of a loop from which lanes go round again together.

    Lanes go on to `taken` if they have no `guard` or it is true, and else to `otherwise`. Other lanes may be
    `waiting` at later steps meanwhile, and still need the registers in `kept`.
    """

    block: BasicBlock
    taken: int
    otherwise: int
    guard: Name | None = None
    waiting: set[int] = field(default_factory=set)
    kept: set[str] = field(default_factory=set)

    @property
    def targets(self) -> set[int]:
        return {self.taken, self.otherwise}

    def next_steps(self, targets: set[int]) -> list[int]:
        """Return, in order, the steps that may run next if the lanes have gone to these targets."""
        return sorted(step for step in self.waiting | targets if step <= max(targets))


@dataclass(frozen=True)
class WarpFlow:
    """A function's steps in order, and its `varying` registers. The others are equal in all active lanes."""

    steps: list[FlowStep]
    varying: set[str]

    def choices(self, step: FlowStep) -> list[set[int]]:
        """Return each set of targets among which a step's lanes may be divided."""
        is_divergent = step.guard is not None and step.guard.name in self.varying
        return [step.targets] if is_divergent else [{target} for target in step.targets]


def find_warp_flow(blocks: Sequence[BasicBlock], varies: Callable[[Instruction], bool]) -> WarpFlow:
    """Analyze a function. An instruction `varies` if its result can differ where its registers do not."""
    flow = WarpFlow(_ordered_steps(blocks), set())
    writes = [
        (step, instruction, name.partition(".")[0])
        for step in flow.steps
        for instruction in step.block.instructions
        for name in written_by(instruction)
    ]
    computed_from = [(source, name) for _, instruction, name in writes for source in read_by(instruction)]
    sources = {name for _, instruction, name in writes if varies(instruction)}
    while True:
        flow.varying.update(reachable(sources, computed_from))
        _find_waiting(flow)
        sources = {name for step, _, name in writes if name in step.kept} - flow.varying
        if not sources:
            return flow


def _find_waiting(flow: WarpFlow) -> None:
    steps, has_changed = flow.steps, True
    while has_changed:
        has_changed = False
        for step in steps:
            for targets in flow.choices(step):
                for following in set(step.next_steps(targets)) - {END}:
                    later = {other for other in step.waiting | targets if following < other < END}
                    has_changed |= not later <= steps[following].waiting
                    steps[following].waiting |= later
    for step in steps:
        step.kept = set().union(*(steps[other].block.live_in for other in step.waiting))


def _unordered_step(blocks: Sequence[BasicBlock], index: int) -> FlowStep:
    def target(number: int) -> int:
        """A block that only returns is skipped, so that lanes which go there do not count as waiting."""
        if number >= len(blocks):
            return END
        only = blocks[number].instructions
        return END if len(only) == 1 and only[0].opcode in ("ret", "exit") and not only[0].guard else number

    block, following = blocks[index], target(index + 1)
    last = block.instructions[-1] if block.instructions else None
    if not last or last.opcode not in JUMPS:
        following = following if index + 1 in block.successors else END
        return FlowStep(block, following, following)
    taken = target(block.successors[0]) if last.opcode == "bra" else END
    return FlowStep(block, taken, following if last.guard else taken, last.guard)


def _reverse_postorder(steps: Sequence[FlowStep]) -> list[int]:
    def successors(index: int) -> Iterator[int]:
        return iter(sorted(steps[index].targets - {END}, reverse=True))

    seen, finished, stack = {0}, [], [(0, successors(0))]
    while stack:
        following = next((index for index in stack[-1][1] if index not in seen), None)
        if following is None:
            finished.append(stack.pop()[0])
        else:
            seen.add(following)
            stack.append((following, successors(following)))
    return finished[::-1]


def _ordered_steps(blocks: Sequence[BasicBlock]) -> list[FlowStep]:
    steps = [_unordered_step(blocks, index) for index in range(len(blocks))]
    ranks = {index: rank for rank, index in enumerate(_reverse_postorder(steps))}
    sources = defaultdict(list)
    for index in ranks:
        for target in steps[index].targets - {END}:
            sources[target].append(index)
    # A step is sorted by the ranks of the heads of its loops, outermost first, and then by its own.
    keys: dict[int, list[int]] = {index: [] for index in ranks}
    loop_ends: dict[int, int] = {}
    for head, rank in ranks.items():
        body, stack = {head}, [source for source in sources[head] if ranks[source] >= rank]
        if stack:
            while stack:
                if (index := stack.pop()) not in body and ranks[index] > rank:
                    body.add(index)
                    stack += sources[index]
            loop_ends[head] = len(steps)
            keys[len(steps)] = [*keys[head], rank, END]
            steps.append(FlowStep(BasicBlock(live_in=blocks[head].live_in), head, head))
            for index in body:
                keys[index].append(rank)
        keys[head].append(rank)
    places = {index: place for place, index in enumerate(sorted(keys, key=keys.__getitem__))}

    def place_of(target: int, source: int) -> int:
        goes_back = target != END and source in ranks and ranks[target] <= ranks[source]
        return places.get(loop_ends[target] if goes_back else target, END)

    return [
        replace(
            steps[index],
            taken=place_of(steps[index].taken, index),
            otherwise=place_of(steps[index].otherwise, index),
        )
        for index in places
    ]
