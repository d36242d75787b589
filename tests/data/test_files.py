import json
import os

import ml_dtypes
import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

from specrun.results import Problem

TABLE = np.arange(6).reshape(2, 3)


@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">f8", "<i8", ">u2", "f2"])
@pytest.mark.parametrize("order", "CF")
def test_any_npy_layout_gives_the_same_data(tmp_path, numbers_of, dtype, order):
    np.save(tmp_path / "a.npy", np.array(TABLE, dtype, order=order))
    assert numbers_of("type: f32, file: a.npy").tolist() == TABLE.tolist()
    assert numbers_of("type: i32, shape: 6, file: a.npy, scale: -2").tolist() == [0, -2, -4, -6, -8, -10]


def test_a_file_of_the_right_type_keeps_every_bit(tmp_path, contents_of):
    bits = np.array([0x7F800001, 0x80000000], np.uint32)
    np.save(tmp_path / "a.npy", bits.view(np.float32))
    bits.tofile(tmp_path / "a.bin")
    for name in ("a.npy", "a.bin"):
        assert (
            contents_of(f"buffers: {{x: {{type: f32, file: {name}}}}}").initial("x").array.tobytes()
            == bits.tobytes()
        )


def test_an_empty_array_and_a_changed_file_are_read(tmp_path, numbers_of):
    for size in (0, 3):
        np.save(tmp_path / "a.npy", np.ones(size))
        assert numbers_of("type: f32, file: a.npy").tolist() == [1] * size


def test_struct_fields_are_matched_by_name(tmp_path, numbers_of):
    np.save(tmp_path / "a.npy", np.array([(0.5, 7)], [("mass", ">f4"), ("id", "i8")]))
    assert numbers_of("type: P, file: a.npy", "types: {P: {id: u8, mass: f64}}").tolist() == [(7, 0.5)]


@pytest.mark.parametrize("name", ["a.npz", "a.safetensors"])
def test_a_key_chooses_the_array(tmp_path, numbers_of, refusal_of, name):
    np.savez_compressed(tmp_path / "a.npz", weights=TABLE, bias=-TABLE)
    save_file({"weights": TABLE, "bias": -TABLE}, tmp_path / "a.safetensors")
    assert numbers_of(f"type: f32, file: {name}, key: weights").tolist() == TABLE.tolist()
    assert "`bias`" in refusal_of(f"type: f32, file: {name}")
    assert "Did you mean `weights`?" in refusal_of(f"type: f32, file: {name}, key: weight")


@pytest.mark.parametrize(
    ("code", "dtype"), [("BF16", ml_dtypes.bfloat16), ("F8_E4M3", ml_dtypes.float8_e4m3fn)]
)
def test_safetensors_may_hold_types_that_numpy_lacks(write, numbers_of, code, dtype):
    content = np.array([1.5, -3], dtype).tobytes()
    header = json.dumps({"w": {"dtype": code, "shape": [2], "data_offsets": [0, len(content)]}}).encode()
    write("a.safetensors", len(header).to_bytes(8, "little") + header + content)
    assert numbers_of("type: f32, file: a.safetensors").tolist() == [1.5, -3]


def test_bf16_comes_from_numbers_and_never_from_bits_by_guess(tmp_path, numbers_of, refusal_of):
    np.save(tmp_path / "a.npy", np.array([1.5], ml_dtypes.bfloat16))
    assert numbers_of("type: bf16, file: a.npy").tolist() == [1.5]
    np.save(tmp_path / "b.npy", np.array([0x3FC0], np.uint16))
    assert "could be numbers, or the bits" in refusal_of("type: bf16, file: b.npy")


def test_images_are_read_from_the_top_row(tmp_path, write, numbers_of):
    Image.fromarray(TABLE.astype(np.uint8)).save(tmp_path / "grey.png")
    Image.fromarray(TABLE.astype(np.uint16) * 1000).save(tmp_path / "deep.png")
    Image.fromarray(TABLE.astype(np.uint8)).convert("RGBA").save(tmp_path / "as-colour.png")
    Image.fromarray(TABLE.astype(np.uint8)).convert("P").save(tmp_path / "palette.png")
    write("text.pgm", "P2\n# a comment\n3 2\n5\n0 1 2\n3 4 5\n")
    write("raw.pgm", b"P5 3 2 4095\n" + TABLE.astype(">u2").tobytes())
    for name in ("grey.png", "as-colour.png", "palette.png", "text.pgm", "raw.pgm"):
        assert numbers_of(f"type: u8, shape: [2, 3], file: {name}").tolist() == TABLE.tolist()
    assert numbers_of("type: f32, file: deep.png, scale: 1 / 1000").tolist() == TABLE.tolist()


def test_a_colour_image_gains_an_alpha_but_never_loses_its_colour(tmp_path, contents_of, numbers_of):
    Image.new("RGB", (2, 1), (10, 20, 30)).save(tmp_path / "a.png")
    assert numbers_of("type: u8, file: a.png").tolist() == [[[10, 20, 30]] * 2]
    array = contents_of("arrays: {x: {format: u8, channels: 4, file: a.png}}").initial("x").array
    assert array.tolist() == [[[10, 20, 30, 255]] * 2]
    with pytest.raises(Problem, match="channels: 4"):
        contents_of("arrays: {x: {format: u8, file: a.png}}").initial("x")


@pytest.mark.parametrize("suffix", ["npy", "npz", "safetensors", "png", "pgm", "xlsx", "bin"])
@pytest.mark.parametrize(
    "content", [b"not the data!", b"PK\x03\x04 cut short", b"\x93NUMPY\x01\x00\x03\x00{'d"]
)
def test_a_damaged_file_is_named(write, refusal_of, suffix, content):
    write(f"a.{suffix}", content)
    assert f"`a.{suffix}`" in refusal_of(f"type: f32, file: a.{suffix}")


@pytest.mark.parametrize(
    ("array", "settings", "words"),
    [
        (np.array([{}]), "type: f32", "pickled"),
        (np.array(["a"]), "type: f32", "holds text"),
        (np.array([1, 2.5]), "type: i32", "2.5 does not fit `x` at index 1"),
        (TABLE, "type: f32, shape: [3, 2]", "other way round"),
        (TABLE, "type: f32, column: a", "`column` means nothing"),
    ],
)
def test_unsuitable_data_is_refused(tmp_path, refusal_of, array, settings, words):
    np.save(tmp_path / "a.npy", array)
    assert words in refusal_of(f"{settings}, file: a.npy")


def test_a_missing_file_suggests_its_neighbour_and_a_pipe_is_not_opened(tmp_path, refusal_of):
    np.save(tmp_path / "input.npy", TABLE)
    os.mkfifo(tmp_path / "pipe.bin")
    assert "Did you mean `input.npy`?" in refusal_of("type: f32, file: Inptu.npy")
    assert "not an ordinary file" in refusal_of("type: f32, file: pipe.bin")


def test_the_types_of_ml_dtypes_are_read_or_refused_but_never_reinterpreted(tmp_path, numbers_of, refusal_of):
    import ml_dtypes

    values = np.array([0.5, -3, 12])
    for name in ("bfloat16", "float8_e4m3fn", "float8_e5m2"):
        np.save(tmp_path / f"{name}.npy", values.astype(getattr(ml_dtypes, name)))
    assert numbers_of("type: f32, file: bfloat16.npy").tolist() == [0.5, -3, 12]
    assert numbers_of("type: f8e4m3, file: float8_e4m3fn.npy").tolist() == [0.5, -3, 12]
    assert "ml_dtypes" in refusal_of("type: f8e5m2, file: float8_e4m3fn.npy")
    assert "float8_e5m2" in refusal_of("type: f8e4m3, file: float8_e5m2.npy")
    for other in (ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e4m3, ml_dtypes.float8_e5m2):
        assert numbers_of("type: f8e4m3", x=values.astype(other)).tolist() == [0.5, -3, 12]
