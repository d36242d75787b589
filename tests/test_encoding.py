import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from specrun.encoding import decode_text

SPEC = """\
# Größe in µm, “quoted”, 5 €
modules: {main: {file: k.cu}}
buffers: {y: {type: i32, shape: 1}}
launches: [{kernel: k, threads: 1, block: 1, args: [y]}]
expect: {y: [7]}
"""
KERNEL = '// Größe\n#include "seven.h"\n__global__ void k(int* y) { *y = SEVEN; }\n'


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")))
def test_valid_utf8_is_never_taken_for_another_encoding(text):
    assert decode_text(text.encode()) == text
    assert decode_text(text.encode("utf-16")) == text


def test_any_bytes_give_some_text():
    assert len(decode_text(bytes(range(14, 256)))) == 242


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_specs_sources_and_headers_open_as_windows_saves_them(encoding, write, run_case):
    write("k.cu", KERNEL.replace("\n", "\r\n").encode(encoding))
    write("seven.h", "// é\r\n#define SEVEN 7\r\n".encode(encoding))
    assert run_case(SPEC.replace("\n", "\r\n").encode(encoding)).status == "passed"
