import pickle
import struct
import tracemalloc

import numpy as np
import pytest

from specrun.data.buffers import Buffer, Pointer, Relocation, Surface, Texture
from specrun.data.contents import Contents
from specrun.data.poison import poison
from specrun.dtypes import SCALARS, find_type, lay_out
from specrun.results import Problem
from specrun.values import decode

PARTICLE = 'types: {P: {id: u8, mass: f64, pos: "f32[2]"}}'


@pytest.mark.parametrize(
    ("settings", "want"),
    [
        ("type: i32, values: [[1, 2], [3, 4]]", [[1, 2], [3, 4]]),
        ("type: i32, shape: [2, 2], values: [1, 2, 3, 4]", [[1, 2], [3, 4]]),
        ("type: i32, shape: 4, values: [[1, 2], [3, 4]]", [1, 2, 3, 4]),
        ("type: f32, values: []", []),
        ("type: f32, values: [1, inf, -inf]", [1, np.inf, -np.inf]),
        ("type: f32x2, values: [1, 2, 3, 4]", [[1, 2], [3, 4]]),
        ("type: u64, values: [9223372036854775809, 2.0, 2 ** 64 - 1]", [2**63 + 1, 2, 2**64 - 1]),
        ("type: i128, values: [-1, 2 ** 100]", [-1, 2**100]),
        ("type: bool, values: [true, 0]", [True, False]),
        ("type: c64, values: [1 + 2j, 3]", [1 + 2j, 3]),
        ("type: i32, values: [range(2), n * range(2)]", [[0, 1], [0, 3]]),
        ("type: bf16, shape: n, fill: 1.5", [1.5] * 3),
        ("type: i8x2, shape: 2, fill: [1, -1]", [[1, -1], [1, -1]]),
        ("type: i8x2, shape: 2, fill: 7", [[7, 7], [7, 7]]),
        ("type: f32, shape: 0, fill: 1", []),
        ("type: i32, shape: dims, formula: 10 * index(0) + index(1)", [[0, 1, 2], [10, 11, 12]]),
        ("type: i32, shape: dims, formula: range(n)", [[0, 1, 2], [0, 1, 2]]),
        ("type: i32x2, shape: 2, formula: i", [[0, 1], [2, 3]]),
        ("type: f32, shape: 4, formula: i / size(x)", [0, 0.25, 0.5, 0.75]),
        ("type: T, formula: range(n) ** 2", [0, 1, 4]),
    ],
)
def test_sources_give_their_values(numbers_of, settings, want):
    assert numbers_of(settings, "params: {n: 3, dims: [2, 3], T: short}").tolist() == want


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("type: u8, values: [1, 256]", "256 does not fit `x`"),
        ("type: i32, values: [1.5]", "not a whole number"),
        ("type: u8, shape: 300, formula: i", "256 does not fit `x` at index 256"),
        ("type: f32, shape: 3, values: [1, 2]", "has 3 values, but is given 2"),
        ("type: f32, shape: 3, values: [1]", "write `fill:`"),
        ("type: f32, shape: [2, 3], values: [[1, 2], [3, 4], [5, 6]]", "other way round"),
        ("type: f32, values: [[1, 2], [3]]", "same length"),
        ("type: f32, values: [1, null]", "is given `null`"),
        ("type: f32, values: [word]", "`hello`"),
        ("type: f32x4, values: [1, 2, 3]", "each element of `x` has 4 values"),
        ("type: f32", "needs a `shape`"),
        ("type: f32, fill: 1", "needs a `shape`"),
        ("type: f32, formula: i", "needs a `shape`"),
        ("type: f32, shape: 2, fill: [1, 2]", "`fill` takes one value"),
        ("type: f32, shape: -1", "-1"),
        ("type: f32, shape: 5 / 2", "cdiv"),
        ("type: f32, shape: 2, formula: wrod", "`wrod`"),
        ("type: f32, shape: 2, formula: x + 1", "depends on itself"),
        ("type: f32, formula: ragged", "length"),
        ("like: x", "depends on itself"),
        ("like: y", "no buffer `y`"),
        ("type: f32, shape: 2, access: read", "no contents to read"),
        ("type: f32, pointers: [x]", "type: ptr"),
        ("type: ptr, values: [5]", "takes a pointer"),
        ("type: P, values: [1]", "takes `P` structs"),
        ("type: P, values: [{id: 1, mas: 2, pos: [0, 0]}]", "Did you mean `mass`?"),
        ("type: P, values: [{id: 1}]", "lacks `mass`, `pos`"),
        ("type: P, values: [{id: 1, mass: 2, pos: [0]}]", "a list of 2 values"),
        ("type: P, shape: 2, formula: i", "fields"),
    ],
)
def test_mistakes_say_what_to_do(refusal_of, settings, words):
    assert words in refusal_of(settings, "params: {word: hello, ragged: [[1, 2], [3]]}\n" + PARTICLE)


@pytest.mark.parametrize("shape", ["[1000000, 1000000]", "10 ** 400", "[0, 2 ** 70]"])
def test_data_larger_than_memory_is_refused_at_once(refusal_of, shape):
    assert "does not fit in memory" in refusal_of(f"type: f32, shape: {shape}, fill: 0", kind="limit")


def test_names_refer_to_one_another_in_any_order(contents_of):
    contents = contents_of("""
        let: {total: sum(last)}
        buffers:
          first: {like: last, formula: last + total}
          out: {type: u8, shape: size(first) + total}
          last: {type: i32, values: [1, 2]}
    """)
    assert contents.initial("first").array.tolist() == [4, 5]
    assert contents.dataset.buffers["out"].shape == (5,)
    copy = Contents(pickle.loads(pickle.dumps(contents.dataset)))
    assert copy.initial("first").array.tolist() == [4, 5]


def test_independent_mistakes_are_reported_together_and_once(contents_of):
    with pytest.raises(Problem) as raised:
        contents_of("""
            buffers:
              a: {type: f33, shape: 1}
              b: {like: a}
              c: {type: u8, values: [1,
                                     -1]}
              out: {type: f32, shape: 1}
              d: {type: f32, shape: 1, formula: out}
        """)
    assert [finding.position.line for finding in raised.value.findings] == [2, 5, 7]


def test_a_cycle_is_spelt_out(contents_of):
    with pytest.raises(Problem, match="`a` needs `b` needs `c` needs `a`"):
        contents_of("let: {a: b}\nbuffers: {b: {like: c, formula: c}, c: {type: f32, shape: 1, formula: a}}")


def test_an_endless_chain_of_names_is_a_limit(refusal_of):
    lets = "".join(f"  a{step}: a{step + 1} + 1\n" for step in range(2000))
    assert refusal_of("type: f32, shape: 1, formula: a0", f"let:\n{lets}  a2000: 0", kind="limit")


@pytest.mark.parametrize(
    "source",
    [
        "values: [{id: 1, mass: 0.5, pos: [0, 1]}, {id: 2, mass: 0.5, pos: [2, 3]}]",
        "fields: {pos: i, mass: 0.5, id: [1, 2]}",
    ],
)
def test_structs_are_laid_out_as_in_c_with_zero_padding(numbers_of, source):
    want = struct.pack("Bd2f", 1, 0.5, 0, 1) + struct.pack("Bd2f", 2, 0.5, 2, 3)
    assert numbers_of(f"type: P, {source}", PARTICLE).view(np.uint8).tobytes() == want


def test_pointers_and_handles_become_relocations(contents_of):
    buffers = contents_of("""
        types: {Node: {value: i32, next: ptr}, Maps: {colour: u64, out: u64}}
        arrays: {img: {format: f32, values: [1]}}
        buffers:
          table: {type: ptr, pointers: ["m[1]", null, "list[1].value"]}
          list: {type: Node, values: [{value: 1, next: "list[1:]"}, {value: 2, next: null}]}
          same: {type: Node, shape: 2, fields: {value: i, next: {fill: m}}}
          maps: {type: Maps, values: [{colour: {texture: img, filter: linear}, out: {surface: img}}]}
          m: {type: f32, shape: [2, 3]}
    """).dataset.buffers
    assert buffers["table"].relocations == (
        Relocation(0, Pointer("m", 12)),
        Relocation(16, Pointer("list", 16)),
    )
    assert buffers["list"].relocations == (Relocation(8, Pointer("list", 16)),)
    assert buffers["same"].relocations == (Relocation(8, Pointer("m")), Relocation(24, Pointer("m")))
    assert buffers["maps"].relocations == (
        Relocation(0, Texture("img", "linear")),
        Relocation(8, Surface("img")),
    )


@pytest.mark.parametrize(
    ("view", "words"),
    [("m[::-1]", "runs backwards"), ("m + 1", "not a buffer")],
)
def test_a_pointer_needs_a_view_that_runs_forwards(contents_of, view, words):
    with pytest.raises(Problem, match=words):
        contents_of(f'buffers: {{m: {{type: f32, shape: [2, 3]}}, p: {{type: ptr, pointers: ["{view}"]}}}}')


def test_a_large_element_wise_formula_needs_little_more_memory_than_its_result(contents_of):
    contents = contents_of("buffers: {x: {type: u8, shape: [2000, 4001], formula: (i * 7 + index(0)) % 251}}")
    tracemalloc.start()
    got = contents.initial("x").array
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * got.size
    assert np.array_equal(got, (np.arange(got.size).reshape(2000, -1) * 7 + np.arange(2000)[:, None]) % 251)


def test_a_given_array_replaces_the_source(numbers_of, refusal_of):
    columns = np.arange(6.0).reshape(2, 3).T
    assert numbers_of("type: i16, file: absent.npy", x=columns).tolist() == columns.tolist()
    assert "is given data of shape [3, 2]" in refusal_of("type: f32, shape: [2, 2]", x=columns)
    assert "no such buffer" in refusal_of("type: f32, values: [1]", y=columns)


def test_the_fingerprint_follows_the_data_alone(contents_of):
    def fingerprint(settings, rest=""):
        return contents_of(f"{rest}\nbuffers: {{x: {{{settings}}}}}").fingerprint()

    first = fingerprint("type: f32, values: [0, 2]")
    assert fingerprint("type: float, shape: 2, formula: 2 * i, access: read", "params: {block: 64}") == first
    others = ["values: [0, 3]", "values: [[0, 2]]", "shape: 2", "shape: 2, random: {min: 0, max: 2}"]
    others += ["shape: 2, random: {min: 0, max: 3}", "shape: 2, random: {min: 0, max: 2, seed: 1}"]
    assert len({first, *(fingerprint(f"type: f32, {settings}") for settings in others)}) == len(others) + 1
    dataset = contents_of("buffers: {x: {type: f32, values: [0, 2]}}").dataset
    scratch = Buffer("partials", SCALARS["f32"], (9,), dataset.buffers["x"].position)
    assert Contents(dataset.with_buffers([scratch])).fingerprint() == first


@pytest.mark.parametrize("scalar", SCALARS.values(), ids=SCALARS)
def test_poison_is_a_nan_and_then_a_large_number(scalar):
    first, second = (decode(scalar, np.frombuffer(poison(scalar, which), scalar.storage)) for which in (0, 1))
    assert poison(scalar, False) != poison(scalar, True)
    if scalar.is_float and scalar.name != "f4e2m1":  # which has no NaN, and nothing above 6
        assert np.isnan(first.real).all()
        assert 300 < second.real[0] < np.inf


def test_a_struct_is_poisoned_field_by_field():
    dtype = lay_out("P", [("id", SCALARS["u8"]), ("pos", find_type("f32[2]"))])
    assert np.isnan(np.frombuffer(poison(dtype, False), dtype.storage)["pos"]).tolist() == [[True, True]]
