"""Confidence ratings after the trials of another task."""

import pandas as pd
import pytest

from babblelab.app.research.report import make_report
from babblelab.stimuli.errors import InputError
from tests.app.harness.browsers import BrowserListener, open_chromium
from tests.app.harness.clients import DEFAULT_RESPONSE_FIELDS, read_export
from tests.app.harness.materials import NO_SCREENING
from tests.app.harness.processes import with_database

CHAINED_STUDY = f"""stimuli = "adult"
{NO_SCREENING}tasks = ["dictation", "choice"]
task_design = "within"
[confidence]
tasks = "choice"
"""


def test_record_response_confidence_off_scale_or_unasked_is_rejected(home, make_study, visit_app):
    study = make_study(CHAINED_STUDY)
    listener = visit_app().give_consent().begin_block()

    def post_confidence(confidence):
        event = listener.trial_key | DEFAULT_RESPONSE_FIELDS | {"response": "bid", "confidence": confidence}
        return listener.post("answer", event).status

    assert post_confidence(2) == 422
    listener.complete_block()
    listener.begin_block()
    assert [post_confidence(confidence) for confidence in (None, 0, 5)] == [422] * 3
    listener.complete_block(confidence=4)
    rows = read_export(home, study)
    assert [(row["task"], row["confidence"]) for row in rows] == 3 * [("dictation", "")] + 3 * [
        ("choice", "4")
    ]


@with_database("sqlite")
def test_create_study_confidence_for_absent_task_is_rejected(make_study):
    with pytest.raises(InputError, match=r"`confidence\.tasks` lists 'choice'"):
        make_study(f'{NO_SCREENING}[confidence]\ntasks = "choice"')


@pytest.mark.browser
@pytest.mark.slow
@with_database("sqlite")
def test_browser_confidence_by_number_key_reaches_report(home, make_study, server, tmp_path):
    study = make_study(f'stimuli = "adult"\n{NO_SCREENING}tasks = "choice"\nconfidence = true')
    with open_chromium() as driver:
        listener = BrowserListener(driver, home, study)
        driver.get(f"{server.url}/s/words")
        listener.give_consent()
        listener.press_button("Start")
        for position, key in enumerate("124"):
            listener.answer_trial(position)
            listener.wait_for_text("How sure are you?")
            assert listener.is_accessible()
            listener.type_keys(key)
        listener.wait_for_text("Thank you")
    assert [row["confidence"] for row in read_export(home, study)] == ["1", "2", "4"]
    make_report(home, study, tmp_path / "report")
    estimates = pd.read_csv(tmp_path / "report" / "estimates.csv")
    assert estimates[["measure", "estimate", "n"]].values.tolist() == [
        ["confidence", pytest.approx(7 / 3), 3]
    ]
