"""Plays, responses and sounds: each event is stored once, and invalid events are rejected."""

import pytest

from tests.app.harness.clients import read_export
from tests.app.harness.materials import identify_sound
from tests.app.harness.processes import with_database


@pytest.fixture
def study(make_study):
    return make_study()


@pytest.fixture
def listener(study, visit_app):
    return visit_app().give_consent().begin_block()


@with_database("sqlite")
def test_trial_sound_http_metadata_does_not_reveal_word_or_condition(make_study, visit_app):
    make_study()
    listener = visit_app().give_consent()
    sounds = listener.collect_sounds("x")
    assert {identify_sound(reply.body) for reply in sounds} == {"bead", "bid", "bed"}
    assert len({(tuple(reply.headers), reply.body[:44]) for reply in sounds}) == 1
    assert listener.current_step == "done"
    transcript = " ".join(
        f"{reply.headers} {b'' if reply.body[:4] == b'RIFF' else reply.body}" for reply in listener.replies
    ).lower()
    assert [secret for secret in ("bid", "adult", "natural", ".wav") if secret in transcript] == []


@pytest.mark.slow
def test_record_response_duplicate_is_acknowledged_and_stored_once(home, study, listener):
    for count in range(1, 7):
        event = listener.trial_key | {"plays": 1, "response": f"answer {count}"}
        listener.progress = listener.call_api("answer", event)
        assert listener.call_api("answer", event | {"response": "changed"}) == listener.progress
        assert len(read_export(home, study, everything=True)) == count
    assert [row["response"] for row in read_export(home, study)] == [
        f"answer {trial_number}" for trial_number in range(1, 7)
    ]


@pytest.mark.slow
def test_completion_code_before_last_response_is_withheld(listener):
    for _ in range(5):
        listener.answer_trial()
        assert (
            listener.post("answer", listener.trial_key | {"position": 6, "plays": 1, "response": "x"}).status
            == 409
        )
        listener.submit_form(step="volume")
        assert listener.code not in listener.text
    listener.answer_trial()
    assert listener.current_step == "done" and listener.code in listener.text


@pytest.mark.slow
def test_begin_block_after_reload_keeps_order_position_and_plays(home, study, listener):
    listener.answer_trial()
    sound = listener.fetch_sound(1)
    assert [listener.report_plays(play_count).status for play_count in (1, 2, 2)] == [200] * 3
    listener.follow_link().begin_block()
    assert (listener.progress["position"], listener.progress["plays"]) == (1, 2)
    assert listener.fetch_sound(1) == sound
    assert listener.post("answer", listener.trial_key | {"plays": 1, "response": "x"}).status == 409
    assert [listener.report_plays(play_count).status for play_count in (3, 4)] == [200, 422]
    listener.answer_trial(plays=3)
    assert [row["plays"] for row in read_export(home, study, everything=True)] == ["1", "3"]


@pytest.mark.slow
def test_record_response_from_superseded_tab_is_rejected(home, study, listener):
    stale_event = listener.trial_key | {"plays": 1, "response": "from the old tab"}
    listener.begin_block()
    assert [b"other tab" in listener.post(path, stale_event).body for path in ("play", "answer")] == [
        True,
        True,
    ]
    assert read_export(home, study, everything=True) == []


@pytest.mark.slow
@with_database("sqlite")
@pytest.mark.parametrize(
    ("changed_fields", "status"),
    [
        ({"plays": 0}, 422),
        ({"response": " "}, 422),
        ({"position": 1}, 409),
        ({"step": "test-choice"}, 409),
        ({"position": -1}, 400),
        ({"response": "x" * 1001}, 400),
        ({"submit_ms": float("nan")}, 400),
    ],
)
def test_record_response_invalid_event_is_rejected(home, study, listener, changed_fields, status):
    assert (
        listener.post("answer", listener.trial_key | {"plays": 1, "response": "bed"} | changed_fields).status
        == status
    )
    assert read_export(home, study, everything=True) == []


@pytest.mark.slow
def test_record_response_inconsistent_times_export_no_negative_latency(home, study, listener):
    listener.answer_trial(onset_ms=5000, offset_ms=5100, first_key_ms=5400.26, submit_ms=6250.6)
    listener.answer_trial(onset_ms=5000, offset_ms=5100, submit_ms=4000)
    listener.answer_trial(onset_ms=None, offset_ms=None)
    listener.answer_trial(first_key_ms=900)
    times = [(row["rt_ms"], row["first_key_ms"]) for row in read_export(home, study, everything=True)]
    assert times == [("1251", "400"), ("", ""), ("", ""), ("1000", "")]


@pytest.mark.slow
def test_record_response_unintelligible_or_unstorable_text_is_replaced(home, study, listener):
    listener.answer_trial("half typed", unintelligible=True)
    listener.answer_trial("a\0b")
    rows = read_export(home, study, everything=True)
    assert [(row["response"], row["unintelligible"]) for row in rows] == [("", "1"), ("a\ufffdb", "0")]


@with_database("sqlite")
def test_trial_sound_beyond_current_step_is_rejected(make_study, visit_app):
    make_study("volume = false")
    listener = visit_app().give_consent()
    assert listener.request("GET", "/s/words/sound/test-dictation/0").status == 409
    assert listener.request("GET", "/s/words/sound/antiphase-1/6").status == 404


def test_trial_sound_outside_prefetch_window_is_refused(make_study, visit_app):
    make_study()
    listener = visit_app().give_consent().begin_block()
    path = f"{listener.page['address']}/sound/test-dictation"
    for expected in ([200, 200, 200, 200, 409, 409, 404], [409, 200, 200, 200, 200, 409, 404]):
        assert [listener.request("GET", f"{path}/{position}").status for position in range(7)] == expected
        listener.answer_trial()
    listener.complete_block()
    assert {listener.request("GET", f"{path}/{position}").status for position in range(6)} == {409}


def test_begin_block_after_interrupted_screen_trial_replaces_it_twice_at_most(make_study, visit_app):
    make_study('volume = false\nheadphones.screens = "huggins"\npractice = false')
    listener = visit_app().give_consent().begin_block()
    sounds, next_sound = [listener.fetch_sound(0)], listener.fetch_sound(1)
    assert listener.begin_block().fetch_sound(0) == sounds[0]  # it has not been played
    listener.report_plays(1)
    listener.progress = listener.call_api("begin/huggins-1", {"heard_position": 0})
    assert listener.progress["plays"] == 1 and listener.fetch_sound(0) == sounds[0]
    for expected_plays in (0, 0, 1):
        listener.report_plays(1)
        assert listener.begin_block().progress["plays"] == expected_plays
        sounds.append(listener.fetch_sound(0))
    assert len(set(sounds)) == 3 and sounds[-1] == sounds[-2]
    assert listener.fetch_sound(1) == next_sound
    assert listener.finish_study().current_step == "done"  # it needs all six, scored on the sounds as served
