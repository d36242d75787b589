import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

from tests.execute import specs
from tests.execute.specs import workers_of


@pytest.fixture
def watch(tmp_path):
    started = []

    def watch(*arguments):
        command = [sys.executable, "-m", "specrun", "apply", "--watch", "--device", "cpu", *arguments]
        started.append(process := subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True))
        watchdog.start()
        return process

    watchdog = threading.Timer(300, lambda: started[0].kill())
    yield watch
    watchdog.cancel()
    started[0].kill()
    started[0].communicate()


def next_run(process):
    text = ""
    while "Watching" not in (line := process.stdout.readline()):
        assert line, text
        text += line
    return text


def test_saving_a_spec_a_header_or_data_runs_again_in_the_same_worker(watch, write, tmp_path):
    write("far/sign.h", "#define SIGN 1")
    write("s/kernels.cu", '#include "../far/sign.h"' + specs.KERNELS.replace("+= amount", "+= SIGN * amount"))
    data = write("data/want.npy", "")
    np.save(data, np.arange(1, 9, dtype=np.float32))
    spec = specs.PASSES.replace("{formula: x + 1}", "{file: ../data/want.npy}")
    write("s/a.yaml", spec)
    process = watch("s/a.yaml", "--json", "s/result.json")
    assert "1 passed" in next_run(process)
    workers = workers_of(process.pid)

    write("far/sign.h", "#define SIGN 2")
    assert "changed: far/sign.h" in (text := next_run(process)) and "1 failed" in text
    np.save(tmp_path / "new.npy", np.arange(2, 10, dtype=np.float32))
    (tmp_path / "new.npy").replace(data)
    assert "1 passed" in next_run(process)
    write("s/a.yaml", spec.replace("amount: 1", "amount: 5"))
    assert "1 failed" in next_run(process)

    assert workers_of(process.pid) == workers
    process.send_signal(signal.SIGINT)
    assert process.wait() == 1 and not workers[0].is_running()


def test_a_missing_file_or_a_new_spec_runs_again_but_the_runs_own_output_does_not(watch, write):
    write("a.yaml", specs.PASSES.replace("{formula: x + 1}", "golden"))
    process = watch(".", "--update", "--save", "saved")
    assert "1 error" in next_run(process)
    write("kernels.cu", specs.KERNELS)
    assert "1 passed" in next_run(process)
    write("deep/b.yaml", specs.PASSES.replace("kernels.cu", "../kernels.cu"))
    assert "changed: deep/b.yaml\n" in (text := next_run(process)) and "2 passed" in text
