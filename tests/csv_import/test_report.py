import io
from itertools import count

from streamheal.csv_import import report
from streamheal.csv_import.report import Reporter
from tests.support.sheets import row


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_log_gets_a_line_of_progress_every_five_seconds():
    out = io.StringIO()
    told = Reporter(out, clock=count().__next__)
    for step in range(1, 11):
        told.progress(str(step))
    assert out.getvalue() == "5\n10\n"


def test_on_a_terminal_a_message_takes_the_place_of_the_progress_line():
    out = Terminal()
    told = Reporter(out, clock=count().__next__)
    told.progress("a")
    told.progress("b")
    told.say("done")
    assert out.getvalue() == "\r\x1b[Ka\r\x1b[Kb\r\x1b[Kdone\n"


def test_both_halves_of_an_import_show_progress(imported, monkeypatch):
    monkeypatch.setattr(report, "_SECONDS_IN_A_LOG", 0)
    said = imported([row(job=f"job{number % 50}") for number in range(1000)]).stderr
    assert said.splitlines()[:2] == ["checked 1,000 rows (100%)", "made 100 proposals"]
