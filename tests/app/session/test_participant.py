"""The quality flags that a participant's responses raise."""

import pytest

from babblelab.app.research import review
from tests.app.harness.materials import NO_SCREENING
from tests.app.harness.processes import with_database


@pytest.mark.slow
@with_database("sqlite")
@pytest.mark.parametrize(
    ("response_fields", "expected_flags"),
    [
        ({}, []),
        ({"submit_ms": 1150}, ["too fast"]),
        ({"response": "bed"}, ["one answer"]),
        ({"pasted": True}, ["pasting"]),
        ({"left_page": True}, ["left the page"]),
        ({"submit_ms": 0}, ["no timing"]),
    ],
)
def test_compute_flags_irregular_responses_flag_without_excluding(
    home, make_study, visit_app, response_fields, expected_flags
):
    study = make_study()
    visit_app().finish_study(**response_fields)
    assert [(list(row.flags), row.standing) for row in review.list_listeners(home, study)] == [
        (expected_flags, "counted")
    ]


@with_database("sqlite")
def test_compute_flags_incorrect_catch_response_raises_flag(home, make_study, visit_app):
    study = make_study(f'stimuli = "adult"\n{NO_SCREENING}catch = {{stimuli = "natural", trials = 2}}')
    attentive_listener, careless_listener = visit_app().finish_study(), visit_app().finish_study("god")
    assert review.get_listener_details(home, study, attentive_listener.code)[1] == {}
    assert review.get_listener_details(home, study, careless_listener.code)[1] == {
        "failed catch": "2 of 2 catch trials were wrong"
    }
