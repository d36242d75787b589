import pytest

from specrun.execute.case.run_case import CaseOutcome
from specrun.kernels.builders.ptx_source import machine_code
from specrun.kernels.compile import compile_module
from specrun.kernels.module import ModuleSource
from specrun.mutate.catalog import MutantCatalog
from specrun.mutate.expressions import expressions_in
from specrun.mutate.mutant_runner import MutantState
from specrun.mutate.mutations import MUTATIONS
from specrun.plan.ptx_edits import edited
from specrun.results import CaseResult, Finding, Position, status_of
from specrun.target import cpu_target


@pytest.fixture
def mutants_in(write):
    def mutants_in(text, *kernels, language="cuda"):
        origin = Position(str(write("k.txt", text)), 1)
        source = ModuleSource(language, text.lstrip("\n"), origin, options=("-G",))
        module = compile_module(source, dict.fromkeys(kernels or ["k"], origin), {}, cpu_target())
        catalog = MutantCatalog()
        catalog.add(module, [kernel.symbol for kernel in module.kernels.values()])
        return catalog.mutants, module

    return mutants_in


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("y[i] = a * x[i] + b;", ["x[i]", "a * x[i]", "a * x[i] + b", "y[i]", "y[i] = a * x[i] + b"]),
        ("for (; k < n; ++k) s += k;", ["k < n", "s += k", "++k"]),
        ("Body* p = q - -r; // a + b", ["-r", "q - -r", "Body* p = q - -r"]),
        ("return f<int>(a)*(float)-b;", ["f<int>(a)", "-b", "f<int>(a)*(float)-b"]),
        ("if (a<b && c>d) *p++;", ["a<b", "c>d", "a<b && c>d", "p++"]),
    ],
)
def test_the_parts_of_a_statement_come_in_the_order_that_they_are_evaluated(text, parts):
    assert [text[each.start : each.end] for each in expressions_in(text)] == parts


def test_every_mutation_applies_and_gives_ptx_that_assembles(mutants_in):
    mutants, module = mutants_in("""
__device__ void mark(int* at) { *at = 1; }
__global__ void k(const float* x, float* y, int* count, int n) {
  int i = threadIdx.x;
  if (i < n) y[i] = fminf(fmaf(x[i], x[0], y[i]), -x[1]) / 3;
  __syncthreads();
  atomicMax(count, (i << 2 | n) % 5);
  mark(count);
}""")
    names = {mutation.name for mutation in MUTATIONS}
    assert {mutant.mutation for mutant in mutants} == names - {"wait", "group"}
    for mutant in mutants:
        assert "on this line" not in mutant.description
        assert machine_code(edited(module.ptx, mutant.edits[module.key]), Position(""), cpu_target())


def test_waits_and_fences_of_asynchronous_operations_are_mutated(mutants_in):
    mutants, module = mutants_in("""
__global__ void k(unsigned b) {
  asm volatile("{ .reg .pred p; L: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra L; }" ::"r"(b));
  asm volatile("fence.proxy.async;");
  asm volatile("cp.async.bulk.wait_group.read 0;");
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;");
}""")
    found = {(mutant.wording.position.line, mutant.mutation) for mutant in mutants}
    assert {(2, "wait"), (3, "barrier"), (4, "barrier"), (4, "group"), (5, "barrier")} <= found
    for mutant in mutants:
        assert machine_code(edited(module.ptx, mutant.edits[module.key]), Position(""), cpu_target())


def test_a_description_tells_what_the_code_does_though_the_compiler_swapped_its_operands(mutants_in):
    mutants, module = mutants_in("__global__ void k(int* y, int a) {\n  if (5 < a) *y = 7 + a;\n}")
    code = {mutant.description: mutant.edits[module.key][0].text for mutant in mutants}
    assert "setp.le.s32 %p1, 5, %r" in code["`5 < a` has `<=` in place of `<`"]
    assert ", 7, %r" in code["`7 + a` has `-` in place of `+`"]


def test_a_statement_of_several_lines_is_quoted_whole(mutants_in):
    mutants, _ = mutants_in("__global__ void k(int* y, int a) {\n  *y = abs(a) +\n       abs(*y) * a;\n}")
    places = {
        mutant.description: (mutant.wording.position.line, mutant.wording.position.column)
        for mutant in mutants
    }
    assert places["`abs(a) + abs(*y) * a` has `-` in place of `+`"] == (2, 8)
    assert places["`abs(*y) * a` has `+` in place of `*`"] == (3, 8)


def test_inlined_unrolled_and_instantiated_copies_are_one_mutant(mutants_in):
    mutants, module = mutants_in(
        """
template <typename T>
__device__ __forceinline__ T twice(T v) {
  return v + v;
}
template <typename T>
__global__ void k(T* y) {
  #pragma unroll
  for (int i = 0; i < 4; ++i) {
    y[i] = twice(y[i]);
  }
  y[4] = twice(y[4]);
}""",
        "k<int>",
        "k<float>",
    )
    (swap,) = [
        mutant for mutant in mutants if mutant.wording.position.line == 3 and mutant.mutation == "operator"
    ]
    assert swap.description == "`v + v` has `-` in place of `+`"
    assert len(swap.edits[module.key]) == 4
    assert (
        len(
            [mutant for mutant in mutants if mutant.wording.position.line == 9 and mutant.mutation == "store"]
        )
        == 1
    )


def test_library_code_is_left_alone_but_for_a_groups_barrier(mutants_in):
    mutants, _ = mutants_in("""
#include <cooperative_groups.h>
__global__ void k(float* y) {
  auto grid = cooperative_groups::this_grid();
  grid.sync();
  *y = expf(*y);
}""")
    assert {mutant.description for mutant in mutants} == {
        "`grid.sync()` is left out",
        "`*y = expf(*y)` stores nothing",
        "`*y = expf(*y)` stores 1% too much",
        "`expf(*y)` returns its argument unchanged",
    }


def test_ptx_is_described_as_it_was_written_and_keeps_its_guards(mutants_in):
    mutants, module = mutants_in(
        """
.version 8.0
.target sm_75
.address_size 64
.visible .entry k(.param .u64 y) {
  .reg .b64 at; .reg .b32 i; .reg .pred p;
  ld.param.u64 at, [y];
  mov.u32 i, %tid.x;
  setp.lo.u32 p, i, 3;
  @p red.global.add.u32 [at], i;
  ret;
}""",
        language="ptx",
    )
    (plain,) = [mutant for mutant in mutants if mutant.mutation == "atomic"]
    assert (plain.description, plain.wording.position.line) == (
        "`@p red.global.add.u32 [at], i` is not atomic",
        9,
    )
    assert plain.edits[module.key][0].text.count("@p ") == 3
    assert all(
        machine_code(edited(module.ptx, mutant.edits[module.key]), Position(""), cpu_target())
        for mutant in mutants
    )


@pytest.mark.parametrize(
    ("kind", "status"), [("race", "caught"), ("unsupported", "unrunnable"), ("crash", "unrunnable")]
)
def test_a_mutant_that_cannot_run_is_not_caught(kind, status):
    mutant, findings = MutantState(None, [None]), (Finding(kind, ""),)
    mutant.record(CaseOutcome(CaseResult("", "", status_of(findings), findings)))
    assert mutant.status == status
