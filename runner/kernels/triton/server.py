"""The server process that loads Triton. Each request gets a fork, so one file cannot affect the next."""

from __future__ import annotations

import ctypes
import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor

import triton

from specrun.kernels.compiler.nvrtc_server import answer_requests
from specrun.kernels.triton.binding import keyword_arguments, words_in
from specrun.kernels.triton.errors import finding_of
from specrun.kernels.triton.loading import describe, load_names, user_files
from specrun.kernels.triton.messages import TritonAnswer, TritonRequest
from specrun.kernels.triton.specializing import Specializer
from specrun.kernels.triton.stand_ins import DriverStandIn
from specrun.results import Problem

_SET_PARENT_DEATH_SIGNAL = 1


def _in_a_fork(message: tuple[str, dict[str, str], bytes]) -> bytes:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as fork:
        return fork.submit(_pickled_answer, *message).result()


def _pickled_answer(folder: str, environment: dict[str, str], pickled: bytes) -> bytes:
    ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    request = pickle.loads(pickled)
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        os.dup2(log.fileno(), 2)
        try:
            return pickle.dumps(_answer(request))
        except Problem as problem:
            return pickle.dumps(problem)
        except (Exception, SystemExit) as error:
            log.seek(0)
            return pickle.dumps(Problem(finding_of(error, request, log.read())))


def _answer(request: TritonRequest) -> TritonAnswer:
    driver = DriverStandIn(request.target, request.capability)
    triton.runtime.driver.set_active(driver)
    triton.knobs.runtime.interpret = triton.knobs.compilation.disable_line_info = False
    # This hashes all of Triton, which takes a second, for a cache that is not used.
    triton.runtime.cache.triton_key = str
    names = load_names(request.source, {request.kernel, *words_in(request)}, driver)
    kernel = names.get(request.kernel)
    description = describe(kernel, request.kernel, request.position)
    specializer = Specializer(kernel, request)
    if request.arguments is not None:
        specializer.run(keyword_arguments(request, description, names))
    files = tuple(user_files(request.source))
    return TritonAnswer(description, files, tuple(specializer.specializations), tuple(specializer.notes))


if __name__ == "__main__":
    # The bytecode of an imported file is reused if its size and time, in whole seconds, are the same.
    sys.dont_write_bytecode = True
    answer_requests(_in_a_fork, int(sys.argv[1]))
