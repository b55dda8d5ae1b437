"""The steps without trials: consent, questionnaire and recording, and previews."""

import numpy as np
import pytest

from babblelab.app.research import review
from babblelab.app.research.overview import study_status
from babblelab.app.tickets import ticket_path
from tests.app.harness.clients import read_export
from tests.app.harness.materials import NO_SCREENING, encode_test_wav
from tests.app.harness.processes import with_database

QUESTIONS = """
questionnaire.questions = [
  {id = "age", text = "Age?", type = "number", min = 1, eligible_min = 18, eligible_max = 50},
  {id = "home", text = "Languages?", type = "multiple", options = ["En", "Fr", "Cy"], ineligible = ["Fr"]},
  {id = "usa", text = "USA?", type = "single", options = ["Yes", "No"], eligible = ["Yes"]},
  {id = "note", text = "Anything else?", required = false},
]
"""
REPLIES = {"q-age": "18", "q-home": ["En", "Cy"], "q-usa": "Yes"}


@with_database("sqlite")
def test_consent_incomplete_or_stale_form_changes_nothing(make_study, visit_app):
    make_study('consent.statements = ["One", "Two"]')
    listener = visit_app()
    assert listener.submit_form(statement="1").status == 422
    assert listener.submit_form(step="volume").status == 200 and listener.current_step == "consent"
    listener.submit_form(statement=["1", "2"])
    listener.submit_form(step="consent", decline="")
    assert listener.current_step == "volume"


@with_database("sqlite")
def test_entry_steps_all_disabled_leave_only_welcome(make_study, visit_app):
    make_study(f"consent = false\n{NO_SCREENING}")
    listener = visit_app()
    assert listener.current_step == "welcome"
    listener.submit_form()
    assert listener.current_step == "test-dictation"


@pytest.mark.slow
@with_database("sqlite")
@pytest.mark.parametrize(
    ("changed_replies", "expected_step"),
    [
        ({"q-age": "50"}, "test-dictation"),
        ({"q-age": "17.5"}, "screened_out"),
        ({"q-home": ["En", "Fr"]}, "screened_out"),
        ({"q-usa": "No"}, "screened_out"),
        ({"q-age": "nan"}, "questionnaire"),
        ({"q-age": "0"}, "questionnaire"),
        ({"q-usa": "Maybe"}, "questionnaire"),
        ({"q-home": []}, "questionnaire"),
    ],
)
def test_questionnaire_reply_decides_eligibility_on_server(
    make_study, visit_app, changed_replies, expected_step
):
    make_study(NO_SCREENING + QUESTIONS)
    listener = visit_app().give_consent()
    assert (
        "eligible" not in listener.text and '"18' not in listener.text.split("<fieldset")[0].split("Age?")[1]
    )
    listener.submit_form(**REPLIES | changed_replies)
    assert listener.current_step == expected_step


@pytest.mark.slow
def test_store_recording_invalid_upload_allows_retry(home, make_study, visit_app):
    study = make_study(f"{NO_SCREENING}recording = {{min_s = 2, max_s = 4}}")
    listener, voice = visit_app().give_consent(), np.sin(np.arange(48_000) / 10)
    for upload, expected_message in (
        (b"\0\0\0\x20ftypmp42" + bytes(5000), "form that we can use"),
        (encode_test_wav(0.1 * voice[:16_000]), "too short"),
        (encode_test_wav(0.1 * np.tile(voice, 2)), "over 4 seconds"),
        (encode_test_wav(0.0005 * voice), "too quiet"),
        (encode_test_wav(np.clip(5 * voice, -1, 1)), "distorted"),
    ):
        assert expected_message in listener.post("recording", upload).body.decode()
    listener.call_api("recording", encode_test_wav(0.1 * voice))
    assert listener.current_step == "test-dictation"
    assert review.recording_of(home, study, listener.code) == encode_test_wav(0.1 * voice)
    (listener_without_microphone := visit_app().give_consent()).submit_form()
    assert listener_without_microphone.current_step == "screened_out"


@pytest.mark.slow
def test_preview_with_skipped_steps_takes_no_slot_and_is_not_counted(home, make_study, visit_app):
    study = make_study("listeners_per_group = 1")
    for _ in range(2):
        previewer = visit_app(ticket_path(home, "preview", "words"))
        for _step in ("consent", "volume", "antiphase", "practice"):
            previewer.submit_form(skip="")
        assert previewer.finish_study().current_step == "done"
    assert visit_app(ticket_path(home, "preview", "words") + "&group=0").current_step == "practice-dictation"
    assert study_status(home, study).standing_counts == {}
    assert read_export(home, study, everything=True) == []
    (human_listener := visit_app().give_consent().follow_link()).submit_form(step="antiphase-1", skip="")
    assert human_listener.current_step == "volume"
