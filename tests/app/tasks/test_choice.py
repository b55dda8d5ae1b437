"""The alternatives of multiple-choice trials."""

import pytest

from babblelab.stimuli.sets import write_manifest
from tests.app.harness.clients import read_export
from tests.app.harness.materials import NO_SCREENING, write_tone_set
from tests.app.harness.processes import with_database


@with_database("sqlite")
@pytest.mark.parametrize("column", ["list", "choices"])
def test_choice_task_rhyme_test_offers_per_item_alternatives(home, make_study, visit_app, tmp_path, column):
    word_lists = {"1": ["bead", "bed", "bid"], "2": ["dead", "deed"]}
    write_tone_set(tmp_path / "rhymes", [*word_lists["1"], *word_lists["2"]])
    cells = {
        word: key if column == "list" else "|".join(words)
        for key, words in word_lists.items()
        for word in words
    }
    write_manifest(
        tmp_path / "rhymes",
        [{"file": f"{word}_1.wav", "text": word, column: cell} for word, cell in cells.items()],
    )
    choices_by_line = 'test.choices_by = "list"' if column == "list" else ""
    study = make_study(f'stimuli = ["rhymes"]\ntasks = ["choice"]\n{NO_SCREENING}{choices_by_line}')
    listener, displayed_choices = visit_app().give_consent().begin_block(), []
    while "over" not in listener.progress:
        displayed_choices.append(listener.progress["choices"])
        assert listener.answer_trial() in displayed_choices[-1]
    assert [row["choices"].split("|") for row in read_export(home, study)] == displayed_choices
    distinct_orders = set(map(tuple, displayed_choices))
    assert sorted(map(sorted, distinct_orders)) == list(word_lists.values())  # one order per list


@with_database("sqlite")
def test_choice_task_response_outside_choices_is_rejected(make_study, visit_app):
    make_study(f'{NO_SCREENING}tasks = "choice"')
    listener = visit_app().give_consent().begin_block()
    for fields in ({"response": "god"}, {"unintelligible": True}):
        assert listener.post("answer", listener.trial_key | {"plays": 1} | fields).status == 422
