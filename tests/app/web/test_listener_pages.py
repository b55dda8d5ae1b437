"""Recruiter links and exit pages."""

import pytest

from babblelab.app.research import review
from babblelab.app.research.overview import study_status
from tests.app.harness.clients import read_export
from tests.app.harness.materials import NO_SCREENING
from tests.app.harness.processes import with_database

PROLIFIC = """
recruiter.kind = "prolific"
exits = {done.code = "DONE1", screened_out.code = "OUT1", no_consent.code = "NO1", full.code = "FULL1"}
"""


def build_prolific_link(person, study_name="words"):
    return f"/s/{study_name}?PROLIFIC_PID={person}&STUDY_ID=st1&SESSION_ID=se{person}"


def test_exit_page_each_status_has_its_code_and_return_url(home, make_study, visit_app):
    study = make_study(f"volume = false\npractice = false\nlisteners_per_group = 1{PROLIFIC}")
    declining_listener, failing_listener, finishing_listener = (
        visit_app(build_prolific_link(person)) for person in "abc"
    )
    declining_listener.submit_form(decline="")
    failing_listener.finish_study(headphones=False)
    assert "DONE1" not in "".join(
        reply.body.decode("latin1") for reply in finishing_listener.finish_study().replies[:-1]
    )
    for listener, code in (
        (declining_listener, "NO1"),
        (failing_listener, "OUT1"),
        (finishing_listener, "DONE1"),
        (visit_app(build_prolific_link("d")), "FULL1"),
    ):
        assert f'href="https://app.prolific.com/submissions/complete?cc={code}"' in listener.text
    assert study_status(home, study).funnel == [
        ("Arrived", 4),
        ("Consented", 2),
        ("Passed the antiphase screen", 1),
        ("Assigned to a group", 1),
        ("Finished", 1),
        ("Counted", 1),
    ]
    finished_row = read_export(home, study, "listeners")[2]
    assert (finished_row["recruiter_id"], finished_row["recruiter_session"], finished_row["antiphase-1"]) == (
        "c",
        "sec",
        "6",
    )


@with_database("sqlite")
def test_exit_page_generic_recruiter_substitutes_id_and_code(make_study, visit_app):
    return_url_line = 'exits.done.url = "https://lab.example/credit?who={id}&code={code}"'
    make_study(f'{NO_SCREENING}recruiter = {{kind = "generic", id_parameter = "sona"}}\n{return_url_line}')
    listener = visit_app("/s/Words/?SONA=a%40b").finish_study()
    assert f"https://lab.example/credit?who=a%40b&amp;code={listener.code}" in listener.text


@with_database("sqlite")
@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("", "is missing"),
        ("?PROLIFIC_PID={{%PROLIFIC_PID%}}", "placeholder"),
        ("?PROLIFIC_PID==1,2", "not valid"),
    ],
)
def test_show_step_invalid_link_explains_and_does_not_enrol(home, make_study, visit_app, query, message):
    study = make_study(PROLIFIC)
    assert message in visit_app(f"/s/words{query}").text
    assert review.list_listeners(home, study) == []
