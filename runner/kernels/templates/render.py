"""Render a module's template to a source, with the scratch buffers and launches that it adds."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from jinja2 import BaseLoader, Environment, TemplateNotFound
from jinja2.loaders import split_template_path

from specrun.data.buffers import Buffer
from specrun.data.dataset import Dataset
from specrun.dtypes import SCALARS
from specrun.formula.evaluation.evaluate import interpolate
from specrun.formula.parsing.formula import Formula
from specrun.formula.scope import Scope
from specrun.kernels.module import ModuleSource
from specrun.kernels.templates import errors, source_map
from specrun.kernels.templates.description import Template, find_template, read_file
from specrun.kernels.templates.functions import TemplateFunctions
from specrun.kernels.templates.resources import TemplateResources
from specrun.kernels.templates.sandbox import Sandbox, budget
from specrun.kernels.templates.settings import TemplateSettings
from specrun.kernels.templates.variables import buffer_info, type_info
from specrun.resources import TEMPLATES
from specrun.results import Position, Problem
from specrun.spec.models.launches import LaunchSpec
from specrun.spec.models.modules import ModuleSpec
from specrun.target import Target

_ARRAY_COPIES = "parts/array_copies.cu.j2"
_HEADERS = "parts/headers.cu.j2"


@dataclass(frozen=True)
class RenderedTemplate:
    """The generated source, with the template's scratch buffers and launches.

    `source.include` adds to the module's own folders. `launches` is None if the template adds none.
    """

    source: ModuleSource
    scratch: tuple[Buffer, ...]
    launches: tuple[LaunchSpec, ...] | None


def render(name: str, module: ModuleSpec, dataset: Dataset, scope: Scope, target: Target) -> RenderedTemplate:
    """Render the module `name`. `scope` has the case's params, lets and initial buffer contents."""
    assert module.template
    at = module.template.at
    template = find_template(interpolate(module.template.text, scope, at), module.template.folder, at)
    resources = TemplateResources(name, dataset, at)
    settings = TemplateSettings(template, module, scope, resources)
    names = _names(template, settings, dataset, target)
    origin = Position(str(template.path), 1)
    try:
        with budget():
            text, launches = _render_all(template, resources, names)
    except Problem:
        raise
    except Exception as error:  # whatever a template's own expressions can raise
        raise errors.explain(error, origin, names) from None
    code, places = source_map.unmark(text, origin)
    language: Any = "ptx" if template.path.name.lower().endswith(".ptx.j2") else "cuda"
    source = ModuleSource(language, code, origin, places, include=tuple(settings.folders))
    return RenderedTemplate(source, tuple(resources.scratch.values()), tuple(launches) or None)


def _names(
    template: Template, settings: TemplateSettings, dataset: Dataset, target: Target
) -> dict[str, Any]:
    values = settings.values()
    formulas = {key: value for key, value in values.items() if isinstance(value, Formula)}
    values |= {key: " ".join(formula.text.split()) for key, formula in formulas.items()}
    params = copy.deepcopy(dict(dataset.params))
    fixed = {
        "params": params,
        "settings": values,
        "types": {name: type_info(struct) for name, struct in dataset.structs.items()},
        "buffers": {name: buffer_info(buffer) for name, buffer in dataset.buffers.items()},
        "arrays": {name: buffer_info(array) for name, array in dataset.arrays.items()},
        "compute": target.compute,
    }
    calls = TemplateFunctions(settings, formulas).by_name()
    # No param can hide a name that a built-in template relies on.
    return {"specrun": calls, **calls, **fixed, **({} if template.is_built_in else params), **values}


def _render_all(
    template: Template, resources: TemplateResources, names: dict[str, Any]
) -> tuple[str, list[LaunchSpec]]:
    """Render the template, and add the kernels that copy its arrays and the headers for its types."""
    text = _environment(template.path.parent).get_template(template.path.name).render(names)
    launches = resources.take_launches()
    built_in, calls = _environment(TEMPLATES), names["specrun"]
    for pairs, is_read in ((resources.written, False), (resources.read, True)):
        if pairs:
            text = built_in.get_template(_ARRAY_COPIES).render(calls, pairs=pairs, is_read=is_read) + text
            copies = resources.take_launches()
            launches = [*copies, *launches] if is_read else [*launches, *copies]
    needed = {scalar.header for scalar in SCALARS.values() if scalar.header and scalar.ctype in text}
    if headers := sorted(header for header in needed if header not in text):
        text = built_in.get_template(_HEADERS).render(headers=headers) + text
    return text, launches


@lru_cache(maxsize=32)
def _environment(folder: Path) -> Sandbox:
    return Sandbox(_Loader(folder), [source_map.LineMarks])


class _Loader(BaseLoader):
    """Looks in the template's own folder, and then among the built-in templates and their parts."""

    def __init__(self, folder: Path) -> None:
        self.folders = (folder, TEMPLATES)

    def get_source(self, environment: Environment, template: str) -> tuple[str, str, Callable[[], bool]]:
        paths = (folder.joinpath(*split_template_path(template)) for folder in self.folders)
        path = next((path for path in paths if path.is_file()), None)
        if path is None:
            raise TemplateNotFound(template)
        text = read_file(path, None)
        is_fixed = TEMPLATES in path.parents
        # The last line needs a line end too, to carry its mark.
        source = text if text.endswith("\n") else text + "\n"
        return source, str(path), lambda: is_fixed or (path.is_file() and read_file(path, None) == text)
