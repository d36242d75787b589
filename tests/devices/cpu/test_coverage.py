"""The manual's list of instructions is made from the table. To write it again, run this file as a script."""

from collections import defaultdict
from pathlib import Path

import pytest

from specrun.devices.cpu.lowering import table
from specrun.devices.cpu.lowering.special_registers import SPECIAL_REGISTERS

PAGE = Path(__file__).parents[3] / "docs" / "ptx-coverage.md"
SECTIONS = {
    "instructions": "Memory, control and threads",
    "arithmetic": "Arithmetic",
    "matrix": "Matrices",
    "images": "Textures and surfaces",
}
HEAD = """# The PTX that the cpu device runs

The [cpu device](cpu-device.md) runs the instructions below. If a kernel, or a function that it calls,
contains any other, the case is `unsupported` and nothing is launched. In each form, `|` separates choices
and `{ }` encloses an optional modifier. This page is generated from the device's instruction table by
`python -m tests.devices.cpu.test_coverage`.
"""


def spelled(form):
    words = (("{.%s}" if slot.optional else ".%s") % "|".join(slot.choices) for slot in form.slots)
    return form.opcode + "".join(words)


def page():
    lines = defaultdict(list)
    for _, forms in sorted(table.all_forms().items()):
        for form in forms:
            lines[form.emit.__module__.split(".")[-2]].append(spelled(form))
    lines["specials"] = sorted({name.partition(".")[0] for name in SPECIAL_REGISTERS if "envreg" not in name})
    lines["specials"].append("%envreg0 to %envreg31")
    titles = SECTIONS | {"specials": "Special registers"}
    listings = {title: "\n".join(lines[key]) for key, title in titles.items()}
    return HEAD + "".join(f"\n## {title}\n\n```text\n{text}\n```\n" for title, text in listings.items())


def test_the_page_lists_todays_table():
    assert PAGE.read_text("utf-8") == page(), "run: python -m tests.devices.cpu.test_coverage"


@pytest.mark.parametrize(
    ("mnemonic", "is_covered"),
    [
        ("atom.add.relaxed.gpu.global.u32", True),
        ("atom.global.gpu.relaxed.add.u32", True),
        ("atom.global.add.add.u32", False),
        ("atom.global.u32", False),
        ("ld.global.nc.L1::no_allocate.v4.f32", True),
        ("ld.global.surprise.f32", False),
    ],
)
def test_a_form_takes_its_modifiers_in_any_order_and_no_others(mnemonic, is_covered):
    opcode, *modifiers = mnemonic.split(".")
    assert (table.find(opcode, tuple(modifiers)) is not None) == is_covered


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
