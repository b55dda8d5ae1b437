"""Enrolment, resumption, linked studies and the allocation of slots."""

from collections import Counter

import pytest

from babblelab.app.database.schema import listeners
from babblelab.app.research import lifecycle, review
from babblelab.app.research.overview import study_status
from tests.app.harness.clients import read_export
from tests.app.harness.materials import NO_SCREENING
from tests.app.harness.processes import with_database

PROLIFIC = """
recruiter.kind = "prolific"
exits = {done.code = "DONE1", screened_out.code = "OUT1", no_consent.code = "NO1", full.code = "FULL1"}
"""
QUESTIONS = """
questionnaire.questions = [
  {id = "age", text = "Age?", type = "number", min = 1, eligible_min = 18, eligible_max = 50},
  {id = "home", text = "Languages?", type = "multiple", options = ["En", "Fr", "Cy"], ineligible = ["Fr"]},
  {id = "usa", text = "USA?", type = "single", options = ["Yes", "No"], eligible = ["Yes"]},
  {id = "note", text = "Anything else?", required = false},
]
"""
REPLIES = {"q-age": "18", "q-home": ["En", "Cy"], "q-usa": "Yes"}
ONE_SLOT = f"{NO_SCREENING}listeners_per_group = 1"


def build_prolific_link(person, study_name="words"):
    return f"/s/{study_name}?PROLIFIC_PID={person}&STUDY_ID=st1&SESSION_ID=se{person}"


def mark_inactive(home, listener):
    with home.database.begin_transaction() as connection:
        connection.execute(listeners.update().filter_by(code=listener.code).values(seen_at=0))


def test_enrol_participant_second_browser_resumes_without_revealing_responses(home, make_study, visit_app):
    study = make_study(NO_SCREENING + PROLIFIC + QUESTIONS)
    first_browser = visit_app(build_prolific_link("abc")).give_consent()
    first_browser.submit_form(**REPLIES, **{"q-note": "private note"})
    first_browser.begin_block().answer_trial("private answer")
    second_browser = visit_app(build_prolific_link("ABC")).begin_block()
    assert (second_browser.code, second_browser.progress["position"]) == (first_browser.code, 1)
    assert not any(b"private" in reply.body for reply in second_browser.finish_study().replies)
    assert [row["flags"] for row in read_export(home, study, "listeners")] == ["another browser"]


def test_enrol_participant_screened_out_stays_screened_out(make_study, visit_app):
    make_study(f"volume = false{PROLIFIC}")
    assert visit_app(build_prolific_link("a")).finish_study(headphones=False).current_step == "screened_out"
    assert visit_app(build_prolific_link("a")).current_step == "screened_out"


def test_enrol_participant_linked_study_ends_as_repeat(make_study, visit_app):
    make_study(NO_SCREENING + PROLIFIC, "one")
    make_study(f'linked_studies = "one"\n{NO_SCREENING}{PROLIFIC}', "two")
    make_study(f'linked_studies = "two"\n{NO_SCREENING}{PROLIFIC}', "three")
    make_study(NO_SCREENING + PROLIFIC, "unrelated")
    listener_in_one, listener_in_three = (
        visit_app(build_prolific_link("a", "one")),
        visit_app(build_prolific_link("a", "three")),
    )
    assert listener_in_three.give_consent().current_step == "test-dictation"
    assert (
        listener_in_one.give_consent().current_step
        == visit_app(build_prolific_link("a", "two")).current_step
        == "repeat"
    )
    assert visit_app(build_prolific_link("a", "unrelated")).current_step == "consent"


@with_database("sqlite")
def test_enrol_participant_plain_link_identifies_by_browser(make_study, visit_app):
    make_study(name="one")
    make_study(f'linked_studies = "one"\n{NO_SCREENING}', "two")
    listener = visit_app("/s/one").finish_study()
    assert listener.follow_link("/s/two").current_step == "repeat"
    assert listener.follow_link("/s/one").current_step == "done"


@pytest.mark.slow
def test_enrol_participant_paused_or_closed_rejects_only_new_arrivals(home, make_study, visit_app):
    study = make_study()
    assigned_listener, early_listener, late_listener = visit_app().give_consent(), visit_app(), visit_app()
    lifecycle.set_state(home, study, "paused")
    assert "not taking new listeners" in visit_app().text
    assert early_listener.give_consent().current_step == "test-dictation"
    lifecycle.set_state(home, study, "closed")
    assert "has ended" in visit_app().text
    assert (late_listener.give_consent().current_step, assigned_listener.finish_study().current_step) == (
        "full",
        "done",
    )


@pytest.mark.slow
def test_allocate_slot_after_screening_fills_smallest_group(home, make_study, visit_app):
    study = make_study('volume = false\ntasks = ["dictation", "choice"]\nlisteners_per_group = 2')
    for index in range(7):
        visit_app().give_consent().complete_block(headphones=index % 2 == 0)
        sizes = [group.listening for group in study_status(home, study).groups]
        assert sum(sizes) == index // 2 + 1 and max(sizes) - min(sizes) <= 1
    assert visit_app().current_step == "full"


@pytest.mark.slow
def test_claim_slot_from_inactive_holder_makes_holder_surplus(home, make_study, visit_app):
    study = make_study(ONE_SLOT)
    inactive_listener, waiting_listener = visit_app().give_consent(), visit_app()
    assert waiting_listener.current_step == "full"
    mark_inactive(home, inactive_listener)
    assert study_status(home, study).groups[0].abandoned == 1
    assert waiting_listener.follow_link().finish_study().current_step == "done"
    assert inactive_listener.code in inactive_listener.finish_study().text
    assert {row["listener"] for row in read_export(home, study)} == {waiting_listener.code}
    assert read_export(home, study, everything=True)[0]["excluded"] == "surplus"


@pytest.mark.slow
def test_claim_slot_with_free_slot_spares_inactive_holder(home, make_study, visit_app):
    study = make_study(f"{NO_SCREENING}listeners_per_group = 2")
    mark_inactive(home, inactive_listener := visit_app().give_consent())
    visit_app().finish_study()
    inactive_listener.finish_study()
    assert study_status(home, study).standing_counts == {"counted": 2}


@pytest.mark.slow
def test_claim_slot_after_exclusion_reuses_its_items(home, make_study, visit_app):
    study = make_study(f"{NO_SCREENING}listeners_per_group = 3\ntest.trials = 2")
    excluded_listener = [visit_app().finish_study() for _ in range(3)][1]
    review.exclude(home, study, excluded_listener.code, "noisy room")
    visit_app().finish_study()
    presentation_counts = Counter((row["set"], row["stimulus"]) for row in read_export(home, study))
    assert list(presentation_counts.values()) == [1] * 6
    assert review.keep(home, study, excluded_listener.code) == "surplus"


@pytest.mark.slow
def test_claim_slot_after_reverted_exclusion_restores_counted_status(home, make_study, visit_app):
    study = make_study(ONE_SLOT)
    listener = visit_app().finish_study()
    review.exclude(home, study, listener.code, "by mistake")
    assert review.keep(home, study, listener.code.lower()) == "counted"
    assert visit_app().current_step == "full"
