"""What the review shows of one pending output: how it differs from its golden, or else its values."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from specrun.checks.diagnostics.images import draw_images, image_shape
from specrun.checks.diagnostics.thumbnail import Thumbnail
from specrun.checks.goldens.files import open_golden
from specrun.checks.goldens.manifest import DamagedGolden, read_manifest
from specrun.checks.goldens.record import StagedGolden
from specrun.data.conversion import show_shape
from specrun.execute.suite.golden_diff import compare_entries, exact_comparison
from specrun.execute.suite.golden_review import ReviewItem
from specrun.results import CaseResult, Finding
from specrun.ui.case_pages import Json, case_page
from specrun.ui.folder import inside, scratch_folder
from specrun.value_tables import ValueTable


def golden_pages(item: ReviewItem) -> list[Json]:
    """A page for each field of the output. `is_alone` if there are no old values to compare it with."""
    try:
        old = read_manifest(inside(item.current))
    except DamagedGolden:
        old = {}
    pages = []
    with TemporaryDirectory(dir=scratch_folder()) as images:
        for golden in item.output.goldens:
            finding, table, new = None, None, (inside(golden.file).parent, golden.entry)
            if golden.key in old:
                finding, table = compare_entries(
                    golden.key, (item.current, old[golden.key]), new, Path(images)
                )
            is_alone = not (finding and finding.picture)
            if not (finding and finding.picture):
                values, table = _values(golden, Path(images))
                finding = replace(values, title=finding.title) if finding else values
            result = CaseResult(
                item.case.id, item.case.spec, "failed", (finding,), tables=(table,) if table else ()
            )
            pages.append(case_page(result) | {"is_alone": is_alone})
    return pages


def _values(golden: StagedGolden, images: Path) -> tuple[Finding, ValueTable | None]:
    """The viewers draw comparisons, so the values are compared with themselves."""
    entry = golden.entry
    values = open_golden(golden.file.parent, entry)
    comparison, shape = exact_comparison(golden.key, values, values), image_shape(values)
    finding = Finding(
        "mismatch",
        f"`{golden.key}` has these values: {entry.type} {show_shape(entry.shape)}",
        detail="\n".join(entry.preview),
        picture=Thumbnail(comparison).picture() if values.size > 1 else None,
    )
    if not shape:
        return finding, None
    image = draw_images(comparison, shape, images / golden.file.stem)
    return finding, ValueTable(golden.key, values.shape, 0, image=image)
