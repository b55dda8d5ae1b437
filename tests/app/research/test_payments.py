"""Payment lists: their descriptions, and the guards against paying twice."""

import pytest
from click.testing import CliRunner

from babblelab.app.cli import main
from babblelab.app.database.schema import listeners
from babblelab.app.research.exports import export_payments
from babblelab.app.research.payments import PaymentList
from babblelab.app.research.review import forget_person
from babblelab.stimuli.errors import InputError
from tests.app.harness.materials import NO_SCREENING
from tests.app.harness.processes import with_database

PROLIFIC = f'{NO_SCREENING}recruiter.kind = "prolific"\nexits.done.code = "DONE"\n'


@with_database("sqlite")
@pytest.mark.parametrize("bonus", [None, "0.5"])
@pytest.mark.parametrize("status", ["screened_out", "full"])
def test_export_payments_to_holders_of_screen_out_code_requires_top_up(
    home, make_study, tmp_path, status, bonus
):
    study = make_study(f'{PROLIFIC}exits.screened_out.code = "OUT"\nexits.full.code = "OUT"')
    with pytest.raises(InputError, match=r"twice.*--top-up"):
        export_payments(home, study, tmp_path / "list.txt", bonus=bonus, status=status)
    assert not (tmp_path / "list.txt").exists()
    assert export_payments(home, study, tmp_path / "list.txt", bonus=bonus, status=status, top_up=True) == 0


@with_database("sqlite")
@pytest.mark.parametrize("text", [PROLIFIC, 'recruiter.kind = "generic"\nexits.screened_out.code = "OUT"'])
def test_export_payments_to_unpaid_screen_outs_needs_no_top_up(home, make_study, tmp_path, text):
    assert export_payments(home, make_study(text), tmp_path / "a.txt", bonus="1", status="screened_out") == 0


@pytest.mark.slow
@with_database("sqlite")
def test_export_command_prints_total_and_keeps_list_of_other_people(home, make_study, visit_app, tmp_path):
    make_study(PROLIFIC)
    for recruiter_id in ("first", "second", "third"):
        visit_app(f"/s/words?PROLIFIC_PID={recruiter_id}").finish_study()
    with home.database.begin_transaction() as connection:
        connection.execute(listeners.update().filter_by(recruiter_id="third").values(status="full"))
    path, runner = tmp_path / "bonus.txt", CliRunner(env=home.build_environment())
    arguments = ["study", "export", "words", "--what", "bonuses", "--amount", "1.5", "--out", str(path)]
    assert "2 finished, 1.50 each, 3.00 in total" in runner.invoke(main, arguments).output
    assert "--overwrite" in runner.invoke(main, [*arguments, "--to", "full"]).output
    assert path.read_text() == "first,1.50\nsecond,1.50\n"


def test_build_file_name_same_count_of_different_people_differs():
    assert len({PaymentList("words", "done", [payee_id], None).build_file_name() for payee_id in "ab"}) == 2


@pytest.mark.slow
def test_export_payments_second_bonus_list_requires_batch_and_pays_nobody_twice(
    home, make_study, visit_app, tmp_path
):
    study, path = make_study(PROLIFIC), tmp_path / "bonus.txt"

    def list_payees(batch=None, bonus="1"):
        export_payments(home, study, path, bonus=bonus, batch=batch, overwrite=True)
        return [line.partition(",")[0] for line in path.read_text().splitlines()]

    slow_listener = visit_app("/s/words?PROLIFIC_PID=slow")
    for recruiter_id in ("first", "deleted"):
        visit_app(f"/s/words?PROLIFIC_PID={recruiter_id}").finish_study()
    assert list_payees() == list_payees(bonus="2") == ["first", "deleted"]
    forget_person(home, study, "deleted")
    slow_listener.finish_study()
    with pytest.raises(InputError, match=r"twice.* 1 in earlier.* 1 new.*--batch"):
        list_payees()
    assert list_payees("new") == ["slow"]
    for batch, expected_message in ((None, "twice"), ("new", "nobody new"), ("3", "no batch '3'")):
        with pytest.raises(InputError, match=expected_message):
            list_payees(batch)
    assert (list_payees("1"), list_payees("2")) == (["first"], ["slow"])
    assert list_payees("all") == list_payees(bonus=None) == ["slow", "first"]
