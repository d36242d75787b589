"""However a source is damaged, sorting its declarations ends, and keeps every line where it was."""

from hypothesis import given, settings
from hypothesis import strategies as st

from specrun.kernels.cache import FileDependencies
from specrun.kernels.cpp.call_code import CallCode
from specrun.kernels.cpp.includes import TranslationUnit
from specrun.kernels.cpp.rewrite import DevicePrograms
from specrun.kernels.cpp.selection import DeviceCodeSelection
from tests.kernels.compiling import source_of
from tests.kernels.test_host_code import HOST_CODE, KEPT_FOR_THE_DEVICE, STORES_SEVEN

PIECES = [
    *"(){}[]<>;:=,#\"'\\\n",
    "/*",
    "operator",
    "template",
    "namespace",
    "\n#define ",
    "\n#else\n",
    "enum",
]
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 30), st.sampled_from(PIECES)), max_size=6)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.sampled_from([*HOST_CODE.values(), *KEPT_FOR_THE_DEVICE.values()]), EDITS, st.booleans())
def test_any_text_is_sorted_without_losing_a_line(text, edits, cut_short):
    text = STORES_SEVEN + text
    for share, removed, piece in edits:
        at = int(share * len(text))
        text = text[:at] + piece + ("" if cut_short else text[at + removed :])
    source = source_of(text.encode())
    unit = TranslationUnit(source, (), FileDependencies())
    selection = DeviceCodeSelection(unit, set(), default_device=False)
    program = DevicePrograms(source, unit, selection, set(), CallCode()).real()
    assert program.text.count("\n") == text.count("\n") + 2
