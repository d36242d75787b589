import json

import pytest

from specrun.data.buffers import Texture
from specrun.data.textures import surface_of
from specrun.results import Position, Problem

HERE = Position("spec.yaml", 1)
ITEMS = """
arrays:
  floats: {format: f32, shape: 4}
  bytes: {format: u8, shape: 4}
  words: {format: i32, shape: 4}
  doubles: {format: f64, shape: 4}
buffers:
  line: {type: f32, shape: 4}
  triples: {type: f32x3, shape: 4}
  longs: {type: i64, shape: 4}
  empty: {type: f32, shape: 0}
"""


@pytest.fixture
def dataset(contents_of):
    return contents_of(ITEMS).dataset


@pytest.fixture
def texture_of(contents_of):
    """The texture that a spec with these settings declares."""

    def texture_of(source, settings):
        handle = json.dumps({"texture": source, **settings})
        dataset = contents_of(f"{ITEMS}  handle: {{type: u64, values: [{handle}]}}").dataset
        (relocation,) = dataset.buffers["handle"].relocations
        return relocation.target

    return texture_of


@pytest.mark.parametrize(
    ("source", "settings", "words"),
    [
        ("floats", {"address": "wrap"}, "coords: normalized"),
        ("floats", {"address": "mirror"}, "coords: normalized"),
        ("floats", {"read": "normalized"}, "8- and 16-bit integers"),
        ("words", {"read": "normalized"}, "8- and 16-bit integers"),
        ("bytes", {"filter": "linear"}, "read: normalized"),
        ("words", {"filter": "linear"}, "filter: point"),
        ("doubles", {"filter": "linear"}, "filter: point"),
        ("line", {"filter": "linear"}, "ignores `filter: linear`"),
        ("line", {"coords": "normalized"}, "ignores `coords: normalized`"),
        ("triples", {}, "cannot hold"),
        ("longs", {}, "cannot hold"),
        ("empty", {}, "has 1 to"),
        ("flaots", {}, "Did you mean `floats`"),
        ("floats", {"filter": "liner"}, "Did you mean `linear`"),
    ],
)
def test_what_cuda_refuses_or_ignores_is_a_mistake(texture_of, source, settings, words):
    with pytest.raises(Problem, match=words):
        texture_of(source, settings)


def test_small_integers_are_filtered_when_read_as_floats(texture_of):
    settings = {"filter": "linear", "read": "normalized"}
    assert texture_of("bytes", settings) == Texture("bytes", **settings)


def test_a_surface_needs_an_array(dataset):
    with pytest.raises(Problem, match="from `buffers` to `arrays`"):
        surface_of("line", dataset, HERE)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("format: i64, shape: 4", "cannot have the format i64"),
        ("format: u8, channels: 3, shape: 4", "1, 2 or 4 channels"),
        ("format: f64, channels: 4, shape: 4", "1 or 2 channels"),
        ("format: float4, channels: 2, shape: 4", "disagrees"),
        ("format: u8, shape: [2, 2, 2, 2]", "1 to 3 axes"),
        ("format: u8, shape: 4, layered: true", "only one axis"),
        ("format: u8, shape: [0, 4]", "no empty arrays"),
        ("format: u8, shape: [2049, 4], layered: true", "beyond CUDA's largest"),
    ],
)
def test_arrays_keep_to_cudas_limits(contents_of, settings, words):
    with pytest.raises(Problem, match=words):
        contents_of(f"arrays: {{img: {{{settings}}}}}")


def test_channels_are_the_last_axis_of_the_data(contents_of):
    array = contents_of(
        "arrays: {img: {format: u8, channels: 2, values: [[1, 2], [3, 4], [5, 6]]}}"
    ).dataset.arrays["img"]
    assert (array.shape, array.nbytes) == ((3,), 6)
