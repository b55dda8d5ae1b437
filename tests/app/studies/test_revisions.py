"""Updating and copying a study, and correcting its targets, before and after listeners have begun."""

import shutil
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import NoneType

import pytest
from click.testing import CliRunner
from sqlalchemy import event

from babblelab.app.cli import main
from babblelab.app.home import Home
from babblelab.app.rehearsal.rehearse import rehearse
from babblelab.app.research import review
from babblelab.app.research.lifecycle import delete_study
from babblelab.app.research.overview import list_studies, study_status
from babblelab.app.store.backup import back_up, restore
from babblelab.app.store.purging import open_staging_directory, purge_deleted_data
from babblelab.app.studies.create import create_study
from babblelab.app.studies.revisions import (
    copy_study,
    correct_target,
    describe_revision,
    format_study_file,
    list_revisions,
    update_study,
)
from babblelab.app.studies.storage import StudyChangedError, StudyLockedError
from babblelab.app.studies.study import find_study
from babblelab.app.tickets import ticket_path
from babblelab.stimuli.errors import InputError
from tests.app.harness.browsers import run_fast_server
from tests.app.harness.clients import read_export
from tests.app.harness.materials import NO_SCREENING, WORDS, decode_wav, write_tone_set
from tests.app.harness.processes import wait_until, with_database

CHOICE = f'{NO_SCREENING}tasks = "choice"\n'
FACTORS = """stimuli = ["natural"]
between.voice = {a = ["x/adult"], b = ["y/adult"]}
within.tract = {long = ["x/adult", "y/adult"], short = ["natural"]}
test.carrier = "say _ again"
catch.trials = 1
"""


@pytest.fixture
def update(home, tmp_path):
    """A function that updates the study `words` from TOML text, as `make_study` creates it."""

    def update_from_text(text, name="words", **options):
        stimuli_line = "" if text.startswith("stimuli") else 'stimuli = ["adult", "natural"]\n'
        (tmp_path / "update.toml").write_text(
            f'name = "{name}"\nlimits.check_pace = false\n{stimuli_line}{text}'
        )
        return update_study(home, find_study(home, "words"), tmp_path / "update.toml", **options)

    return update_from_text


def remove_sets(directory):
    for name in ("adult", "natural", "x", "y"):
        shutil.rmtree(directory / name, ignore_errors=True)


def find_item_index(study, file, set_name="adult"):
    return [(item.set, item.file) for item in study.design.items].index((set_name, file))


def test_update_before_listeners_replaces_design_and_discards_other_sessions(
    home, make_study, update, visit_app, tmp_path
):
    old_study = make_study()
    visit_app(ticket_path(home, "rehearsal", "words")).finish_study()
    preview = visit_app(ticket_path(home, "preview", "words")).give_consent().begin_block()
    waiting_listener = visit_app()
    write_tone_set(tmp_path / "child", WORDS[3:5])
    study = update(f'stimuli = ["child"]\n{CHOICE}consent.text = "Second text"')
    assert [item.text for item in study.design.items] == ["bad", "bod"]
    assert list(home.studies_directory.iterdir()) == [study.audio_directory] != [old_study.audio_directory]
    assert review.list_listeners(home, study, "simulated") == []
    assert preview.post("answer", preview.trial_key | {"plays": 1, "response": "bed"}).status == 409
    waiting_listener.give_consent()  # to the former text
    assert (waiting_listener.page["step"], "has just been updated" in waiting_listener.text) == (
        "consent",
        True,
    )
    assert "Second text" in waiting_listener.text
    waiting_listener.finish_study()
    assert {(row["task"], row["response"]) for row in read_export(home, study)} == {
        ("choice", "bad"),
        ("choice", "bod"),
    }
    assert [row["revision"] for row in read_export(home, study, "listeners")] == ["2"]


def test_update_after_start_keeps_wording_and_gives_current_code(
    home, make_study, update, visit_app, tmp_path
):
    make_study(f'{NO_SCREENING}test.dictation_text = "Old wording"\nexits.done.code = "OLD"')
    early_listener, waiting_listener = visit_app().give_consent().begin_block(), visit_app()
    remove_sets(tmp_path)
    study = update(f'{NO_SCREENING}test.dictation_text = "New wording"\nexits.done.code = "NEW"')
    early_listener.answer_trial()
    assert early_listener.current_step == "test-dictation" and "Old wording" in early_listener.text
    assert "Old wording" in waiting_listener.give_consent().text
    assert "New wording" in visit_app().give_consent().text
    assert ">NEW<" in early_listener.finish_study().text
    assert [row["revision"] for row in read_export(home, study, "listeners")] == ["1", "1", "2"]
    assert [(describe_revision(row), row.listener_count) for row in list_revisions(home, study)] == [
        ("created", 2),
        ("test.dictation_text, exits.done.code", 1),
    ]


@with_database("sqlite")
def test_answer_and_sound_after_update_do_not_query_studies(home, make_study, update, visit_app):
    make_study()
    update(f'{NO_SCREENING}title = "Second"')
    listener, statements = visit_app().give_consent().begin_block(), []
    event.listen(home.database.engine, "before_cursor_execute", lambda *args: statements.append(args[2]))
    listener.answer_trial()
    assert statements and not [text for text in statements if "studies" in text or "revisions" in text]


@with_database("sqlite")
def test_update_after_start_refuses_design_and_stimuli(home, make_study, update, visit_app, tmp_path):
    study = make_study()
    code = visit_app().give_consent().finish_study().code
    with pytest.raises(StudyLockedError, match=r"^`tasks`, `test.max_plays` cannot.*study copy words NEW"):
        update(f'{CHOICE}title = "Allowed"\ntest.max_plays = 1')
    shutil.copy(tmp_path / "adult" / "bid_1.wav", tmp_path / "adult" / "bed_1.wav")
    with pytest.raises(InputError, match=r"adult/bed_1\.wav.*--keep-stimuli"):
        update(f'{NO_SCREENING}title = "Allowed"')
    assert list(home.studies_directory.iterdir()) == [study.audio_directory]
    assert update(f'{NO_SCREENING}title = "Allowed"', keep_stimuli=True).revision == 2
    review.forget_person(home, study, code)
    assert update(CHOICE).base_revision == 3


@with_database("postgresql")
@pytest.mark.parametrize("paused_statement", ["UPDATE listeners SET step", "UPDATE studies"])
def test_update_overlapping_consent_waits_without_deadlock(
    home, make_study, update, visit_app, paused_statement
):
    """Pause one transaction before `paused_statement` until the other is blocked by its locks."""
    make_study()
    listener, is_update_first = visit_app(), paused_statement == "UPDATE studies"
    actions = [partial(update, CHOICE, keep_stimuli=True), listener.give_consent]
    first_action, second_action = actions if is_update_first else reversed(actions)
    second_futures = []
    with ThreadPoolExecutor(2) as executor:

        def start_second_action(_connection, _cursor, statement, *_arguments):
            if statement.startswith(paused_statement) and not second_futures:
                second_futures.append(executor.submit(second_action))
                with home.database.open_connection() as connection:
                    wait_until(
                        lambda: connection.exec_driver_sql("SELECT 1 FROM pg_locks WHERE NOT granted").first()
                    )

        event.listen(home.database.engine, "before_cursor_execute", start_second_action)
        first_action()
    assert type(second_futures[0].exception()) is (NoneType if is_update_first else StudyLockedError)
    assert listener.current_step == ("consent" if is_update_first else "test-dictation")


@with_database("sqlite")
def test_update_racing_with_consent_lets_exactly_one_win(home, make_study, update, visit_app, tmp_path):
    for _ in range(4):
        study, barrier = make_study(), threading.Barrier(2)
        listener = visit_app()

        def update_design(barrier=barrier):
            barrier.wait()
            return update(CHOICE, keep_stimuli=True)

        with ThreadPoolExecutor(1) as executor:
            future = executor.submit(update_design)
            barrier.wait()
            listener.give_consent()
        is_refused = isinstance(future.exception(), StudyLockedError)
        assert listener.current_step == ("test-dictation" if is_refused else "consent")
        assert is_refused or future.result().revision == 2
        delete_study(home, study, with_data=True)


@pytest.mark.slow
@with_database("sqlite")
def test_rehearsal_with_earlier_revision_follows_corrected_buttons(home, make_study):
    old_study = make_study(f"{CHOICE}listeners_per_group = 2")
    correct_target(home, old_study, 0, "beat")
    with run_fast_server(home) as server:
        result = rehearse(home, old_study, server.url)
    assert (result.errors, result.exits) == ([], {"done": 2})


def test_update_of_quota_applies_to_listeners_in_screening(home, make_study, update, visit_app):
    screening = "headphones = false\npractice = false\n"
    make_study(f"{screening}listeners_per_group = 1")
    listeners = [visit_app().give_consent() for _ in range(5)]
    listeners[0].finish_study()
    update(f"{screening}listeners_per_group = 3", keep_stimuli=True)
    listeners[1].finish_study()
    assert listeners[2].give_consent().current_step == "test-dictation"
    study = update(f"{screening}listeners_per_group = 1", keep_stimuli=True)
    review.exclude(home, study, listeners[0].code, "noisy")
    assert listeners[3].finish_study().current_step == "full"
    listeners[2].finish_study()
    assert study_status(home, study).standing_counts["counted"] == 2
    assert list_studies(home)[0].quota == 1


@with_database("sqlite")
def test_update_without_originals_equals_creation_from_them(home, make_study, update, tmp_path):
    write_tone_set(tmp_path / "adult")
    for name in ("natural", "x/adult", "y/adult"):
        directory = write_tone_set(tmp_path / name, WORDS[:2])
        rows = "".join(f"{word}_1.wav,Say {word} again,same\n" for word in WORDS[:2])
        (directory / "manifest.csv").write_text(f"file,text,condition\n{rows}")
    make_study(FACTORS)
    texts = [FACTORS.replace("catch.trials = 1", 'tasks = "choice"'), 'stimuli = ["y/adult", "x/adult"]']
    expected_studies = [make_study(text, f"expected-{index}") for index, text in enumerate(texts)]
    remove_sets(tmp_path)
    for text, expected_study in zip(texts, expected_studies, strict=True):
        study = update(text)
        for item, expected_item in zip(study.design.items, expected_study.design.items, strict=True):
            assert item.model_copy(update={"text": item.text.lower()}) == expected_item.model_copy(
                update={"text": expected_item.text.lower()}
            )
        assert study.design.groups == expected_study.design.groups
        samples, expected_samples = (
            decode_wav((each.audio_directory / "0.wav").read_bytes())[0] for each in (study, expected_study)
        )
        assert samples == pytest.approx(expected_samples, abs=1e-3)
    with pytest.raises(InputError, match=r"`levels`.*original stimuli"):
        update(f'{texts[1]}\nlevels = "keep"')


@with_database("sqlite")
def test_update_of_links_and_name_changes_who_can_take_part(home, make_study, update, visit_app):
    make_study(name="other")
    make_study(f'{NO_SCREENING}linked_studies = ["other"]')
    for person in ("P1", "P2"):
        visit_app(f"/s/other?id={person}").finish_study()
    assert visit_app("/s/words?id=P1").current_step == "repeat"
    with pytest.raises(InputError, match="already a study 'other'"):
        update(NO_SCREENING, name="other", rename=True)
    with pytest.raises(InputError, match="another study's file"):
        update(NO_SCREENING, name="renamed")
    update(NO_SCREENING, name="renamed", rename=True)
    assert visit_app("/s/renamed?id=P2").finish_study().current_step == "done"


def test_correct_target_after_start_rescores_dictation_and_keeps_seen_buttons(
    home, make_study, update, visit_app, tmp_path
):
    directory = write_tone_set(tmp_path / "adult")
    (directory / "manifest.csv").write_text("file,text\nbead_1.wav,bead\nbid_1.wav,bdi\nbed_1.wav,bed\n")
    text = f'stimuli = ["adult"]\n{NO_SCREENING}tasks = ["dictation", "choice"]\ntask_design = "within"\n'
    old_study = make_study(f"{text}test = {{each_text_once = true, trials = 3}}")
    early_listener = visit_app().give_consent()
    early_listener.complete_block()
    seen_choices = early_listener.begin_block().progress["choices"]
    study = correct_target(home, old_study, find_item_index(old_study, "bid_1.wav"), " bid ", "b ih1 d")
    early_listener.complete_block("bdi")
    late_listener = visit_app().finish_study()
    rows = [row for row in read_export(home, study) if row["stimulus"] == "bid_1.wav"]
    assert [(row["task"], row["target"], row["response"], row["target_phones"]) for row in rows] == [
        ("dictation", "bid", "bid", "B IH1 D"),
        ("choice", "bdi", "bdi", "B IH1 D"),
        ("dictation", "bid", "bid", "B IH1 D"),
        ("choice", "bid", "bid", "B IH1 D"),
    ]
    assert (rows[1]["choices"], late_listener.current_step) == ("|".join(seen_choices), "done")
    assert describe_revision(list_revisions(home, study)[1]).endswith('"bdi" to "bid" /B IH1 D/')
    with pytest.raises(StudyChangedError):
        correct_target(home, old_study, 0, "bad")
    # The manifest still has the typo, which must neither return nor block an update.
    study = update(f'{text}test = {{each_text_once = true, trials = 3}}\ntitle = "Third"')
    assert (study.revision, study.design.items[1].text) == (3, "bid")


@with_database("sqlite")
def test_correct_target_with_listed_choices_or_invalid_input(home, make_study):
    study = make_study('stimuli = ["adult"]\ntasks = "choice"\ntest.choices = ["bead", "bed", "bid", "god"]')
    for arguments, message in (
        ((0, "!"), "needs a word"),
        ((0, "bad", "B X D"), "not an ARPAbet phone"),
        ((len(study.design.items) - 1, "bad"), "built-in"),
        ((-1, "bad"), "no stimulus"),
    ):
        with pytest.raises(InputError, match=message):
            correct_target(home, study, *arguments)
    study = correct_target(home, study, find_item_index(study, "bed_1.wav"), "window")
    assert study.design.groups[0].words == ["bead", "bid", "god", "window"]
    assert [item.role for item in study.design.items if item.text == "window"] == ["test"]


def test_copy_without_originals_is_independent_and_survives_backup(
    home, make_study, update, visit_app, tmp_path
):
    make_study()
    visit_app().finish_study()
    shutil.rmtree(tmp_path / "adult")
    with pytest.raises(InputError, match=r"'adult' is missing.*--keep-stimuli"):
        update(NO_SCREENING)
    remove_sets(tmp_path)
    study = update(f'{NO_SCREENING}title = "Second"')
    copy = copy_study(home, study, "Again")
    assert (copy.name, copy.settings.title, copy.design, copy.revision) == (
        "again",
        "Second",
        study.design,
        1,
    )
    assert "not taking new listeners" in visit_app("/s/again").text
    with pytest.raises(InputError, match="already a study"):
        copy_study(home, study, "again")
    with Home(tmp_path / "restored") as restored_home:
        restore(restored_home, back_up(home, tmp_path / "backup.tar"))
        restored_study = find_study(restored_home, "words")
        assert [row.listener_count for row in list_revisions(restored_home, restored_study)] == [1, 0]
    delete_study(home, study, with_data=True)
    assert visit_app(ticket_path(home, "preview", "again")).finish_study().current_step == "done"


@with_database("sqlite")
def test_update_during_backup_keeps_former_audio_until_purge(home, make_study, update, tmp_path):
    old_study = make_study()
    with open_staging_directory(home, tmp_path):
        update(f'stimuli = ["adult"]\n{NO_SCREENING}')
    assert old_study.audio_directory.exists()
    purge_deleted_data(home)
    assert not old_study.audio_directory.exists()


@with_database("sqlite")
def test_study_file_round_trip_changes_nothing(home, make_study, tmp_path):
    write_tone_set(tmp_path / "warm-up", WORDS[3:5])
    study = make_study(
        'practice.stimuli = ["warm-up"]\nconsent.text = "A \\"quote\\"\\n\\\\ é\\n"\n'
        'questionnaire.questions = [{id = "age", text = "Age?", type = "number", min = 1}]'
    )

    def run_command(*arguments):
        return CliRunner().invoke(main, ["study", *map(str, arguments)], env=home.build_environment()).output

    path = tmp_path / "downloaded.toml"
    run_command("file", "words", "--out", path)
    assert tomllib.loads(path.read_text())["consent"]["text"] == 'A "quote"\n\\ é\n'
    assert "Nothing was changed" in run_command("update", "words", path)
    path.write_text(format_study_file(study).replace('"words"', '"fresh"'))
    assert create_study(home, path).design == study.design
    assert "Created 'copied', paused" in run_command("copy", "words", "copied")
    path.write_text(
        format_study_file(study).replace('"words"', '"copied"').replace("max_plays = 3", "max_plays = 1")
    )
    assert "revision 2 of 'copied'. Changed: test.max_plays." in run_command("update", "copied", path)
    assert "test.max_plays" in run_command("revisions", "copied")
