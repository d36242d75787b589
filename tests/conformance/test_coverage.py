import itertools
import re

import pytest

from specrun.devices.cpu.lowering.table import all_forms, find
from specrun.ptx.syntax import TYPE_BITS
from tests.conformance.suite import FAMILIES, RECORDINGS, recorded
from tests.devices.cpu.test_coverage import spelled

# Modifiers that do not affect the result are recorded on a sample of the forms.
SAMPLED = {
    **dict.fromkeys(
        ("wmma", "ldmatrix", "stmatrix"), frozenset({"global", "shared", "shared::cta", "aligned"})
    ),
    **dict.fromkeys(("set", "setp"), frozenset({"and", "or", "xor"})),
}
# The forms that no recorded kernel uses. docs/conformance.md lists them too.
UNRECORDED = {
    "brkpt",
    "discard{.global}.L2",
    "trap",
}


def meaning(opcode, modifiers):
    """Normalize a mnemonic, so that spellings that differ only in the order of modifiers are equal."""
    # Of the 32 widths of a `wgmma`, a few are recorded.
    modifiers = [re.sub(r"^m64n\d+", "m64nN", word) for word in modifiers]
    kept = [word for word in modifiers if word and word not in SAMPLED.get(opcode, ())]
    ordered = [word for word in kept if word in TYPE_BITS or word in ("row", "col")]
    return ".".join([opcode, *sorted(word for word in kept if word not in ordered), *ordered])


def recorded_mnemonics():
    names = (name for family in FAMILIES for name, _ in recorded(family))
    return {statement.split()[0].rstrip(",") for name in names for statement in name.split(";")}


@pytest.mark.parametrize("family", FAMILIES)
def test_the_recording_is_of_todays_probes(family):
    probes = {(probe.name, probe.fingerprint) for program in FAMILIES[family] for probe in program.probes}
    assert probes == set(recorded(family)), f"on a GPU, run: python -m tests.conformance.record {family}"


def test_every_spelling_of_an_arithmetic_or_matrix_instruction_is_recorded():
    words = (mnemonic.split(".") for mnemonic in recorded_mnemonics())
    covered = {
        meaning(form.opcode, modifiers)
        for forms in all_forms().values()
        for form in forms
        if form.emit.__module__.split(".")[-2] in ("arithmetic", "matrix")
        and not {"fence", "commit_group", "wait_group"}
        & {word for slot in form.slots for word in slot.choices}
        for modifiers in itertools.product(*(slot.choices + ("",) * slot.optional for slot in form.slots))
    }
    assert len(covered) > 3000
    assert covered - {meaning(opcode, modifiers) for opcode, *modifiers in words} == set()


def test_every_other_form_is_in_a_recorded_kernel_or_is_listed_as_unrecorded():
    texts = (re.sub("//.*", "", program.ptx) for family in FAMILIES.values() for program in family)
    mnemonics = {word for text in texts for word in re.findall(r"(?<![\w.%])[a-z][\w.:]+", text)}
    used = {find(opcode, tuple(modifiers)) for opcode, *modifiers in (word.split(".") for word in mnemonics)}
    unused = {form for forms in all_forms().values() for form in forms} - used
    # Textures and surfaces have no recordings. tests/images runs them on both devices.
    assert {spelled(form) for form in unused if ".images." not in form.emit.__module__} == UNRECORDED


def test_the_recordings_stay_small():
    assert sum(path.stat().st_size for path in RECORDINGS.iterdir()) < 2_000_000
