"""The addresses that the page calls. Each is a plain function, whose arguments pydantic validates."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Awaitable, Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import ValidationError, validate_call
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from specrun.checks.goldens.manifest import DamagedGolden
from specrun.devices.cuda.probe import gpus
from specrun.devices.protocol import DeviceMissing
from specrun.execute.case.internal_errors import result_of_exception
from specrun.execute.settings import BadOption
from specrun.reports.html.page import SHARED_SCRIPTS, SHARED_STYLE
from specrun.results import Finding, Position, mistake
from specrun.target import format_size
from specrun.ui import new_test, uploads, value_rows
from specrun.ui.case_pages import Json, findings_page
from specrun.ui.editing import data_files, editor
from specrun.ui.result_store import stored_result
from specrun.ui.review import GoldenReview
from specrun.ui.runs import RunControl
from specrun.ui.suite import SuiteView

_STATIC = Path(__file__).with_name("static")
_MAX_JSON_BYTES = 32 << 20
_Endpoint = Callable[[Request], Awaitable[Response]]


def routes(suite: SuiteView, runs: RunControl, review: GoldenReview, device: str) -> list[BaseRoute]:
    def about() -> Json:
        devices = {"auto": "Automatic", "cpu": "CPU", **_gpu_names()}
        return {
            "folder": str(Path.cwd()),
            "devices": {device: device} | devices,
            "device": device,
            "max_upload": uploads.MAX_BYTES,
        }

    def state() -> Json:
        return {"version": suite.version, "run": runs.progress()}

    def workbook(spec: str | None = None, id: str | None = None) -> Response:
        cases = (case for case in suite.valid_cases() if spec is None or (case.spec, case.id) == (spec, id))
        return value_rows.workbook([found for case in cases if (found := stored_result(case.spec, case.id))])

    def check(spec: str, text: str) -> Json:
        return editor.check(spec, text, runs.allow_python)

    def changing_files(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(**arguments: Any) -> Any:
            try:
                return validate_call(function)(**arguments)
            finally:
                suite.changed()

        return call

    drafter = new_test.SpecDrafter(runs.allow_python)
    reading: dict[str, Callable[..., Any]] = {
        "about": about,
        "state": state,
        "suite": suite.listing,
        "case": suite.case,
        "rows": value_rows.page_of_rows,
        "plot": value_rows.plot,
        "picture": value_rows.picture,
        "results.xlsx": workbook,
        "review": review.queue,
        "review/item": review.item,
        "spec": editor.open_spec,
        "new/sources": new_test.sources,
    }
    posting: dict[str, Callable[..., Any]] = {
        "run": changing_files(runs.start),
        "stop": runs.stop,
        "review/accept": changing_files(review.accept),
        "review/reject": changing_files(review.reject),
        "review/undo": changing_files(review.undo),
        "spec/edit": editor.edit,
        "spec/check": check,
        "spec/files": data_files.files_of,
        "spec/keep": changing_files(data_files.keep_upload),
        "spec/save": changing_files(editor.save),
        "new/preview": drafter.preview,
        "new/create": changing_files(drafter.create),
    }
    shared = files("specrun.reports.html")
    return [
        Route("/", _file(_STATIC / "index.html")),
        Mount("/static", StaticFiles(directory=_STATIC)),
        *(
            Route(f"/shared/{name}", _file(Path(str(shared / name))))
            for name in (*SHARED_SCRIPTS, SHARED_STYLE)
        ),
        *(Route(f"/api/{name}", _endpoint(each)) for name, each in reading.items()),
        *(Route(f"/api/{name}", _endpoint(each), methods=["POST"]) for name, each in posting.items()),
        Route("/api/upload", _reporting_errors(_upload), methods=["POST"]),
    ]


def _gpu_names() -> dict[str, str]:
    try:
        return {f"cuda:{ordinal}": f"GPU {ordinal}: {gpu.name}" for ordinal, gpu in enumerate(gpus())}
    except DeviceMissing:
        return {"cuda": "GPU (not usable)"}


def _file(path: Path) -> _Endpoint:
    async def endpoint(request: Request) -> Response:
        return FileResponse(path)

    return endpoint


def _endpoint(function: Callable[..., Any]) -> _Endpoint:
    """The arguments come from the query of a GET, or from the JSON body of a POST."""
    validated = validate_call(function)

    async def endpoint(request: Request) -> Response:
        arguments = {name: value for name, value in request.query_params.items() if name != "key"}
        if request.method == "POST":
            arguments = json.loads(b"".join([part async for part in _body(request, _MAX_JSON_BYTES)]))
        if not isinstance(arguments, dict):
            raise BadOption("The body of a request must be a JSON object.")
        answer = await run_in_threadpool(lambda: validated(**arguments))
        return answer if isinstance(answer, Response) else _json(answer)

    return _reporting_errors(endpoint)


async def _upload(request: Request) -> Response:
    name = request.query_params.get("name", "")
    return _json(str(await uploads.receive(name, _body(request, uploads.MAX_BYTES))))


async def _body(request: Request, limit: int) -> AsyncIterator[bytes]:
    fix = "Copy a larger file into the folder yourself, and then choose it from the list."
    too_large = mistake(f"the page takes at most {format_size(limit)} at a time", None, fix, kind="limit")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    size = 0
    async for part in request.stream():
        if (size := size + len(part)) > limit:
            raise too_large
        yield part


def _json(answer: object, status: int = 200) -> Response:
    return Response(json.dumps(answer), status, media_type="application/json")


def _reporting_errors(endpoint: _Endpoint) -> _Endpoint:
    async def reporting(request: Request) -> Response:
        try:
            return await endpoint(request)
        except Exception as error:
            return _json(findings_page(_findings(error)), 400)

    return reporting


def _findings(error: Exception) -> tuple[Finding, ...]:
    if isinstance(error, OSError):
        return (Finding("limit", f"`{error.filename}` cannot be used: {str(error.strerror).lower()}"),)
    if isinstance(error, DamagedGolden):
        return (Finding("spec", str(error), mend=error.mend),)
    if isinstance(error, BadOption | ValidationError | json.JSONDecodeError):
        return (Finding("spec", "the request is not valid", detail=str(error), mend="Reload the page."),)
    return result_of_exception(error, "", "", Position("specrun ui")).findings
