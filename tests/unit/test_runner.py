import logging
import re
import shutil
import signal
import threading
import time
from dataclasses import replace
from pathlib import Path

import pytest

from neutop.commands.arp.edits import Edit
from neutop.commands.jobs import journal, state
from neutop.commands.jobs import resume as jobs
from neutop.commands.jobs.plan import Plan
from neutop.commands.jobs.runner import Runner
from neutop.console.cli.operate import stop_on_signals
from neutop.console.tui import settings
from neutop.console.tui.keys import default_keys
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.common.options import Options

SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
SAMPLES = Path(__file__).parent.parent / "samples"


def plan(write, steps=3, **fields):
    def perform(run):
        for number in range(steps):
            with run.step(number=number) as result:
                result["wrote"] = write(run, number)
                run.done += 1
        return "fine"

    return Plan(
        operation="test",
        title="t",
        summary=(),
        changes=list,
        total=steps,
        perform=perform,
        **fields,
    )


def test_the_intent_is_in_the_journal_before_the_write():
    def write(run, number):
        history = journal.read(run.job_id)
        assert (history.job.state, history.job.done) == ("running", number)
        assert (history.steps[-1].intent, history.steps[-1].result) == ({"number": number}, None)
        return number

    outcome = Runner().run(plan(write))
    assert [step.result["wrote"] for step in journal.read(outcome.job_id).steps] == [0, 1, 2]
    assert journal.path_of(outcome.job_id).stat().st_mode & 0o777 == 0o600


def test_the_debug_log_has_each_step_with_its_time_and_none_of_its_values(caplog):
    def write(run, number):
        if number == 1:
            raise Unavailable("the switch is down")
        return "a private result"

    caplog.set_level(logging.DEBUG, "neutop")
    assert Runner().run(plan(write)).state == "failed"
    assert re.search(r"job 1: step at 0 of 3: done in [\d.]+ ms", caplog.text)
    assert "step at 1 of 3: failed (Unavailable: the switch is down)" in caplog.text
    assert "a private result" not in caplog.text


def test_progress_after_the_last_step_is_in_the_journal():
    def perform(run):
        with run.step():
            run.done = 1
        run.done = 3
        return "the others came up meanwhile"

    outcome = Runner().run(replace(plan(None), perform=perform))
    assert journal.read(outcome.job_id).job.done == 3


@pytest.mark.parametrize("option", ["read_only", "dry_run"])
def test_the_runner_itself_refuses(option):
    with pytest.raises(BadInput, match="forbids"):
        Runner(**{option: True}).run(plan(lambda *_: pytest.fail("it wrote")))
    assert not state.directory().exists()


def test_a_plan_that_is_too_old_is_not_run():
    with pytest.raises(BadInput, match="too old"):
        Runner().run(plan(lambda *_: pytest.fail("it wrote"), good_until=time.monotonic() - 1))


def test_cancelling_lets_the_current_step_finish():
    cancel = threading.Event()
    assert (
        Runner().run(plan(lambda *_: cancel.set()), cancel=cancel).text
        == "stopped with 1 of 3 changes made"
    )
    assert Runner().run(plan(lambda run, _: Runner().cancel(run.job_id))).state == "cancelled"


@pytest.fixture
def disposition():
    """Sets how signals are handled, whatever the test run inherited from nohup or a shell."""
    before = {number: signal.getsignal(number) for number in SIGNALS}
    yield signal.signal
    for number, handler in before.items():
        signal.signal(number, handler)


@pytest.mark.parametrize("number", SIGNALS)
@pytest.mark.parametrize("ignored", [False, True])
def test_a_signal_cancels_a_job_except_sighup_under_nohup(disposition, number, ignored):
    disposition(number, signal.SIG_IGN if ignored else lambda *_: pytest.fail("not handled"))
    with stop_on_signals() as cancel:
        outcome = Runner().run(plan(lambda *_: signal.raise_signal(number)), cancel=cancel)
    assert outcome.state == ("done" if ignored and number == signal.SIGHUP else "cancelled")


def test_one_job_at_a_time_locks_a_resource():
    def write(run, number):
        with pytest.raises(BadInput, match="job 1 is changing router"):
            Runner().run(plan(print, holds=("router",)))

    assert Runner().run(plan(write, steps=1, holds=("router",))).succeeded
    assert journal.job_ids() == ["1"]


def test_a_plan_to_continue_a_job_is_refused_after_another_run_of_it():
    Runner().run(plan(lambda *_: 0))
    undo = plan(lambda *_: 0, mode="undo", continues=("1", journal.read("1").length))
    assert Runner().run(undo).state == "undone"
    with pytest.raises(BadInput, match="has been run since"):
        Runner().run(undo)


def test_a_state_directory_that_others_can_write_is_refused():
    state.directory().mkdir()
    state.directory().chmod(0o777)
    with pytest.raises(Unavailable, match="another user can write"):
        Runner().run(plan(lambda *_: pytest.fail("it wrote")))


@pytest.fixture
def sample():
    return Path(shutil.copy(SAMPLES / "journal-v1-arp.jsonl", journal.path_of("1", create=True)))


def test_a_version_1_journal_is_read_completely(sample):
    history = journal.read("1")
    assert (history.job.state, history.job.done, history.job.total) == ("done", 2, 2)
    (edits,) = history.work["edits"].values()
    assert str(Edit(*edits[1])) == "~ qr-1 fd00::5 fa:16:3e:00:00:02 (was fa:16:3e:00:00:09)"
    assert [step.intent["edits"] for step in history.steps] == [[0, 1]]
    with pytest.raises(BadInput, match="rebooted"):
        jobs.plan("undo", "1", Options())


def test_a_journal_truncated_anywhere_opens_up_to_its_last_complete_record(sample):
    data = sample.read_bytes()
    for length in range(data.index(b"\n") + 1, len(data), 7):
        sample.write_bytes(data[:length])
        assert journal.read("1").job.state == "interrupted"
        assert "`neutop jobs undo 1 --dry-run`" in journal.read("1").job.outcome


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ('"version":1', '"version":2', "needs a newer neutop"),
        ('{"type":"run"', "\xff", "line 3 is damaged"),
    ],
)
def test_a_newer_or_damaged_journal_is_listed_and_never_run(sample, old, new, why):
    sample.write_text(sample.read_text().replace(old, new))
    assert journal.read("1").job.state == "unreadable"
    with pytest.raises(BadInput, match=why):
        jobs.plan("undo", "1", Options())


def test_a_key_can_be_named_as_the_help_shows_it(monkeypatch, tmp_path):
    (tmp_path / "ini").write_text("[keys]\nnext_finding = @\ngo_to = ]\n")
    monkeypatch.setenv("NEUTOP_SETTINGS", str(tmp_path / "ini"))
    keys = settings.load().keys
    assert (keys["next_finding"], keys["go_to"]) == ("at", "right_square_bracket")


def test_a_version_1_settings_file_is_read_completely(monkeypatch):
    monkeypatch.setenv("NEUTOP_SETTINGS", str(SAMPLES / "settings-v1.ini"))
    assert settings.load().keys == default_keys() | {"filter": "f,slash", "quit": "f10"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[keys]\nfiltre = f", "did you mean filter"),
        ("[keys]\nfilter = q", "key of both"),
        ("[keys]\nfilter = 3", "use a free letter"),
        ("filter = f", "no section headers"),
        ("[neutop]\nversion = 2", "newer neutop"),
        ("[neutop]\nversion = one", "write version = 1"),
    ],
)
def test_bad_settings_are_named(monkeypatch, tmp_path, text, message):
    (tmp_path / "s").write_text(text)
    monkeypatch.setenv("NEUTOP_SETTINGS", str(tmp_path / "s"))
    with pytest.raises(BadInput, match=message):
        settings.load()


def test_a_key_that_an_older_file_has_taken_stays_with_it(monkeypatch, tmp_path):
    (tmp_path / "settings.ini").write_text("[neutop]\nTheme = Light\n[keys]\nfilter = w\n")
    monkeypatch.setenv("NEUTOP_SETTINGS", str(tmp_path / "settings.ini"))
    keys, theme, _ = settings.load()
    assert (keys["filter"], keys["save"], theme) == ("w", "exclamation_mark", "light")


def test_an_older_file_keeps_t_and_the_function_keys(monkeypatch, tmp_path):
    (tmp_path / "settings.ini").write_text("[keys]\nsort = t\npause = f10\nlogs = f4\n")
    monkeypatch.setenv("NEUTOP_SETTINGS", str(tmp_path / "settings.ini"))
    keys = settings.load().keys
    assert (keys["sort"], keys["pause"], keys["logs"]) == ("t", "f10", "f4")
    assert (keys["trace"], keys["quit"], keys["filter"]) == ("percent_sign", "q,ctrl+c", "slash")


def test_comments_and_quotes_in_settings_change_nothing(monkeypatch, tmp_path):
    text = (
        '[neutop]\nversion = "1"  # ours\ntheme = light ; day\n[keys]\nfilter = f # not /\nwhy = #'
    )
    (tmp_path / "s").write_text(text)
    monkeypatch.setenv("NEUTOP_SETTINGS", str(tmp_path / "s"))
    assert settings.load() == (default_keys() | {"filter": "f", "why": "number_sign"}, "light", ())


def test_an_unknown_setting_is_named(monkeypatch, tmp_path):
    (tmp_path / "s").write_text("[neutop]\ntheem = light\nquit = f10\n")
    monkeypatch.setenv("NEUTOP_SETTINGS", str(tmp_path / "s"))
    misspelt, misplaced = settings.load().notes
    assert "theem (did you mean theme?)" in misspelt and "belongs under [keys]" in misplaced
