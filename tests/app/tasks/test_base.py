"""The `Task` extension point, tested with a task that is defined and registered here."""

import threading
from collections import Counter
from functools import partial

import pytest
from sqlalchemy import event
from werkzeug.serving import make_server

from babblelab.app.config_files import IntegerValue
from babblelab.app.rehearsal.rehearse import rehearse
from babblelab.app.tasks import TASKS
from babblelab.app.tasks.base import ListeningTrial, Task, TaskSettings
from babblelab.stimuli.errors import InputError
from tests.app.harness.browsers import BrowserListener, open_chromium
from tests.app.harness.clients import read_export
from tests.app.harness.materials import NO_SCREENING, identify_sound
from tests.app.harness.processes import with_database

KNOCKOUT_STUDY = f'{NO_SCREENING}tasks = "knockout"\n'
SOUND_LABELS = ("First", "Second")
GAP_MS = 250
RECORD_DURATIONS_SCRIPT = """
window.durationsS = [];
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (...parameters) {
  if (!this.loop) durationsS.push(this.buffer.duration);
  start.apply(this, parameters);
};
"""


class KnockoutSettings(TaskSettings):
    max_wins: IntegerValue = 10


class KnockoutTask(Task[KnockoutSettings]):
    """Each trial pairs the winner of the last trial with a new item, until one has won `max_wins` times."""

    settings_table = "knockout"
    settings_class = KnockoutSettings
    prompt = "Which was clearer?"
    is_adaptive = True
    export_columns = ("winner",)

    def get_instructions(self, settings):
        return "Choose the clearer recording."

    def count_trials(self, block):
        return len(block.item_indices) - 1

    def build_trial(self, block, position, history):
        winners = list_winners(block, history)
        if max(Counter(winners).values(), default=0) >= block.settings.max_wins:
            return None
        pair = winners[-1] if winners else block.item_indices[0], block.item_indices[position + 1]
        return ListeningTrial(
            sounds=[partial(block.read_item_audio, item_index) for item_index in pair],
            item_index=pair[1],
            target="Second",
            choices=SOUND_LABELS,
            widget_data={"gap_ms": GAP_MS},
        )

    def build_export_columns(self, block, history):
        return {"winner": [block.design.items[index].text for index in list_winners(block, history)]}


def list_winners(block, history):
    """Return the index of the item that was chosen in each trial."""
    winners = [block.item_indices[0]]
    for response in history:
        winners.append(response.item_index if response.text == "Second" else winners[-1])
    return winners[1:]


@pytest.fixture(autouse=True)
def knockout_registration(monkeypatch):
    monkeypatch.setitem(TASKS, "knockout", KnockoutTask())


@pytest.fixture
def server_url(app):
    """The URL of a server in this process, which therefore has the registered task."""
    server = make_server("127.0.0.1", 0, app, threaded=True)
    thread = threading.Thread(target=server.serve_forever)
    thread.start()
    yield f"http://127.0.0.1:{server.port}"
    server.shutdown()
    thread.join()


def identify_pair(listener):
    position = listener.progress["position"]
    return [identify_sound(listener.fetch_sound(position, sound_index)) for sound_index in range(2)]


@pytest.mark.slow
def test_adaptive_task_from_consent_to_export_follows_responses(home, make_study, visit_app):
    study, listener = make_study(KNOCKOUT_STUDY), visit_app().give_consent()
    assert "Choose the clearer recording." in listener.text
    responses, expected_winners = ["Second", "First", "Second", "Second", "First"], []
    for response in responses:
        listener.follow_link().begin_block()  # a reload must rebuild the trial from the stored responses
        assert (listener.progress["sound_count"], listener.progress["gap_ms"]) == (2, GAP_MS)
        pair = identify_pair(listener)
        assert not expected_winners or pair[0] == expected_winners[-1]
        expected_winners.append(pair[SOUND_LABELS.index(response)])
        listener.answer_trial(response)
    assert listener.current_step == "done"
    rows = read_export(home, study)
    assert {row["task"] for row in rows} == {"knockout"}
    assert [row["response"] for row in rows] == responses
    assert [row["winner"] for row in rows] == expected_winners


@with_database("sqlite")
def test_adaptive_task_premature_or_invalid_request_is_rejected(make_study, visit_app):
    make_study(KNOCKOUT_STUDY)
    listener = visit_app().give_consent().begin_block()
    assert listener.request("GET", "/s/words/sound/test-knockout/1").status == 409
    assert listener.request("GET", "/s/words/sound/test-knockout/0/2").status == 404
    assert listener.post("answer", listener.trial_key | {"plays": 1, "response": "Third"}).status == 422


def test_adaptive_task_changed_duplicate_keeps_stored_response(home, make_study, visit_app):
    study, listener = (
        make_study(f"{KNOCKOUT_STUDY}knockout.max_wins = 2"),
        visit_app().give_consent().begin_block(),
    )
    listener.answer_trial("First")
    duplicate = listener.trial_key | {"plays": 1, "response": "First"}  # this response would end the block
    listener.answer_trial("Second")
    assert listener.call_api("answer", duplicate) == listener.progress
    assert [row["response"] for row in read_export(home, study, everything=True)] == ["First", "Second"]


def test_adaptive_task_stopping_rule_ends_block_early(home, make_study, visit_app):
    study = make_study(f"{KNOCKOUT_STUDY}knockout.max_wins = 2")
    assert visit_app().finish_study("First").current_step == "done"
    assert len(read_export(home, study)) == 2


@with_database("sqlite")
def test_task_settings_unknown_key_suggests_task_key(make_study):
    with pytest.raises(InputError, match="Did you mean `max_wins`"):
        make_study(f"{KNOCKOUT_STUDY}knockout.max_win = 2")


@with_database("sqlite")
@pytest.mark.parametrize("task_name", ["dictation", "choice"])
def test_non_adaptive_trial_with_cached_block_executes_no_select(home, make_study, visit_app, task_name):
    make_study(f'{NO_SCREENING}tasks = "{task_name}"')
    listener, statements = visit_app().give_consent().begin_block(), []
    listener.answer_trial()  # fills the block cache

    @event.listens_for(home.database.engine, "before_cursor_execute")
    def record_statement(_connection, _cursor, statement, *_details):
        statements.append(statement.split()[0])

    listener.fetch_sound(4)  # the sound that the page now prefetches
    listener.answer_trial("bead")
    assert "INSERT" in statements and "SELECT" not in statements


@pytest.mark.slow
@with_database("sqlite")
def test_rehearse_registered_task_uses_its_simulated_responses(home, make_study, server_url):
    study = make_study(KNOCKOUT_STUDY)
    assert rehearse(home, study, server_url, listeners=2, accuracy=1).exits == {"done": 2}
    assert [row["response"] for row in read_export(home, study, kind="simulated")] == ["Second"] * 10


@pytest.mark.browser
@with_database("sqlite")
def test_adaptive_task_in_chromium_plays_both_sounds_with_gap(home, make_study, server_url):
    study = make_study(f"{KNOCKOUT_STUDY}knockout.max_wins = 2")
    with open_chromium() as driver:
        listener = BrowserListener(driver, home, study)
        driver.get(f"{server_url}/s/words")
        listener.give_consent()
        listener.find_control("Start")
        driver.execute_script(RECORD_DURATIONS_SCRIPT)
        listener.press_button("Start")
        listener.wait_for_text("Which was clearer?")
        listener.press_button("Second")
        listener.wait_for_trial(2)
        durations_s = driver.execute_script("return durationsS")
        assert driver.get_log("browser") == []
        listener.press_button("First")
        assert listener.read_completion_code() == listener.participant.code
        item_indices = listener.participant.plan["test-knockout"]
    durations_ms = [study.design.items[index].duration_ms for index in item_indices]
    expected_s = [(sum(durations_ms[start : start + 2]) + GAP_MS) / 1000 for start in (0, 1)]
    assert durations_s == pytest.approx(expected_s, abs=0.001)
