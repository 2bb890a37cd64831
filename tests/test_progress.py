import errno
import io
import multiprocessing
import sys
import threading

import pytest
from runs import Stretch, blob

import lsfm


def run(progress):
    pipeline = lsfm.Pipeline([Stretch()], n_jobs=1, progress=progress)
    return list(pipeline.transform([blob(0), blob(1)]))


def test_a_log_file_gets_a_bar_only_if_asked(capsys):
    pytest.importorskip("ipykernel")  # tools that start notebooks import it, without being one
    run(None)
    assert not capsys.readouterr().err
    threads = threading.enumerate()
    run(True)
    assert "2/2" in capsys.readouterr().err and set(threading.enumerate()) <= set(threads)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_bar_that_was_cut_off_in_one_process_holds_up_no_other():
    class Full(io.StringIO):
        def write(self, text):
            raise OSError(errno.ENOSPC, "full")

    def cut_off():
        sys.stderr = Full()
        with pytest.raises(OSError, match="full"):
            run(True)

    run(True)
    for target in (cut_off, lambda: run(True)):
        process = multiprocessing.get_context("fork").Process(target=target, daemon=True)
        process.start()
        process.join(60)
        assert process.exitcode == 0
