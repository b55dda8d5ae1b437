"""Warnings about valid but probably unintended studies."""

from babblelab.app.studies.validation import list_study_warnings
from babblelab.stimuli.sets import write_manifest
from tests.app.harness.materials import NO_SCREENING, write_tone_set
from tests.app.harness.processes import with_database


@with_database("sqlite")
def test_list_study_warnings_repeated_sentence_suggests_each_text_once(make_study, tmp_path):
    paths = sorted(write_tone_set(tmp_path / "noisy", token_count=2).iterdir())
    write_manifest(
        tmp_path / "noisy", [{"file": path.name, "text": f"say {path.name[:-6]} again"} for path in paths]
    )
    text = f'stimuli = "noisy"\n{NO_SCREENING}'
    assert "each_text_once" in list_study_warnings(make_study(text))[0]
    assert list_study_warnings(make_study(f"{text}test.each_text_once = true", "once")) == []


@with_database("sqlite")
def test_list_study_warnings_test_word_in_instructions_names_it(make_study):
    (warning,) = list_study_warnings(make_study('test.dictation_text = "Type a word such as *Bed*."'))
    assert warning.endswith("contain test words: bed.")
