import io
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr

import pytest

from harness.basics import terminal
from harness.basics.terminal import progress_bar, say, silenced


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def frequent_lines(monkeypatch):
    monkeypatch.setattr(terminal, "FIRST_LINE_SECONDS", 0.01)
    monkeypatch.setattr(terminal, "LINE_SECONDS", 0.01)
    monkeypatch.setenv("TERM", "xterm")


def work():
    with progress_bar("Extracting [b]") as update:
        update(1, 4)
        say("half way")
        time.sleep(0.3)


@pytest.mark.parametrize("stream", [io.StringIO, Terminal])
def test_silence_nests_covers_threads_and_ends_with_an_error(stream):
    with redirect_stderr(stream()) as shown:
        with silenced(), ThreadPoolExecutor() as pool:
            with pytest.raises(ZeroDivisionError), silenced():
                divmod(1, 0)
            pool.submit(work).result()
        say("heard")
    assert shown.getvalue() == "heard\n"


def test_output_follows_standard_error_from_a_terminal_to_a_log(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")  # As a notebook's kernel does.
    with redirect_stderr(Terminal()) as screen:
        work()
    with redirect_stderr(io.StringIO()) as log:
        work()
    assert all(text in screen.getvalue() for text in ("Extracting [b]", "25%", "half way", "\x1b"))
    assert "Extracting [b]: 25% after 0:00:0" in log.getvalue()
    assert "\x1b" not in log.getvalue()


def test_work_of_unknown_length_shows_in_a_log_that_it_is_alive(capsys):
    with progress_bar("Installing"):
        time.sleep(0.3)
    assert "Installing: still working after" in capsys.readouterr().err
