"""Creating a study: validation errors, and the study's copy of the audio."""

import re
import shutil

import numpy as np
import pytest

from babblelab.app.research.overview import list_studies
from babblelab.stimuli.audio import Audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.levels import measure_active_rms, to_decibels
from tests.app.harness.materials import NO_SCREENING, decode_wav, encode_test_wav, write_tone_set
from tests.app.harness.processes import with_database

QUESTION = '[[questionnaire.questions]]\nid = "a"\ntext = "A?"\n'


@with_database("sqlite")
def test_create_study_mixed_levels_equalises_losslessly_without_clipping(make_study, visit_app, tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.02, 22_050)
    noise[5000] = 0.7  # this peak would clip at the default level
    write_tone_set(tmp_path / "mixed", level=0.9)
    (tmp_path / "mixed/click.wav").write_bytes(source := encode_test_wav(noise, 22_050))
    make_study(f'stimuli = ["mixed"]\n{NO_SCREENING}')
    listener = visit_app().give_consent()
    sounds = [np.trim_zeros(decode_wav(listener.fetch_sound(index))[0][0], "b") for index in range(4)]
    assert (
        np.ptp([to_decibels(measure_active_rms(Audio(samples.astype("f"), 22_050))) for samples in sounds])
        < 0.1
    )
    served_samples, original_samples = max(sounds, key=len), decode_wav(source)[0][0]
    assert 0.9 < served_samples.max() < 0.96
    assert (
        np.abs(served_samples - original_samples * served_samples.max() / original_samples.max()).max()
        <= 1.5 / 32768
    )


@with_database("sqlite")
def test_create_study_sources_deleted_keeps_serving_audio(make_study, visit_app, tmp_path):
    make_study()
    shutil.rmtree(tmp_path / "adult")
    (tmp_path / "words.toml").unlink()
    assert sorted(visit_app().give_consent().complete_block()) == ["bead", "bead", "bed", "bed", "bid", "bid"]


@pytest.mark.slow
@with_database("sqlite")
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "listners_per_group = 3",
            "`listners_per_group` is not a known key. Did you mean `listeners_per_group`?",
        ),
        ("max_plays = 2", "Did you mean `max_plays`, under [test]?"),
        ('[test]\ntasks = ["choice"]', "`test.tasks` is not a known key. Did you mean `tasks`, at the top"),
        ('tasks = ["dictaton"]', "`tasks[1]` cannot be 'dictaton'. Did you mean `dictation`?"),
        ('tasks = ["choice", "choice"]', "`tasks` lists 'choice' twice"),
        ("tasks = []", "`tasks` has too few entries"),
        ("listeners_per_group = 0", "`listeners_per_group` is 0, but should be greater than or equal to 1"),
        ("listeners_per_group = true", "`listeners_per_group` must be a number"),
        ('listeners_per_group = "many"', "must be a whole number"),
        ("title = \u201cWords\u201d", "Use straight quotes"),
        ("consent = False", "true or false in lower case"),
        ('stimuli = ["adlut"]', "`stimuli` names 'adlut'"),
        ('stimuli = ["adlut"]', "Did you mean `adult`?"),
        ('stimuli = ["adult", "./adult"]', "names one directory as"),
        ("stimuli = []", "`stimuli` is missing"),
        ("test.trials = 7", "`test.trials` is more than the 6 stimuli"),
        ('tasks = ["choice"]\ntest.choices = ["bead", "bid"]', "do not include the target 'bed'"),
        ('tasks = ["choice"]\ntest.choices_by = "list"', "`choices_by`: adult/bead_1.wav has no 'list'"),
        ('practice.stimuli = ["natural"]', "`practice.stimuli` would reveal the test word 'bead'"),
        ('recruiter.kind = "prolific"', "`exits.done.code` is missing"),
        ('exits.done.url = "javascript:alert(1)"', "`exits.done.url` must begin with https://"),
        ('linked_studies = ["other"]', "`linked_studies` names 'other', which is not a study"),
        (f'{QUESTION}type = "single"\noptions = ["Yes", "No"]\neligible = ["Yse"]', "Did you mean `Yes`?"),
        (f"{QUESTION}eligible_min = 18", "`questionnaire.questions[1]` has `eligible_min`"),
        (f"{QUESTION}requierd = false", "Did you mean `required`?"),
    ],
)
def test_create_study_invalid_setting_names_key_and_stores_nothing(home, make_study, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        make_study(text)
    assert list_studies(home) == []
    assert list(home.studies_directory.glob("*")) == []


@with_database("sqlite")
@pytest.mark.parametrize(("defect", "message"), [("silent", "is silent"), ("broken", "not audio")])
def test_create_study_invalid_audio_names_file_and_stores_nothing(
    home, make_study, tmp_path, defect, message
):
    write_tone_set(tmp_path / "defective", level=0)
    if defect == "broken":
        (tmp_path / "defective/bead_1.wav").write_text("no sound here")
    with pytest.raises(InputError, match=f"bead_1.wav.*{message}"):
        make_study('stimuli = ["adult", "defective"]')
    assert list(home.studies_directory.glob("*")) == []


@pytest.mark.slow
def test_create_study_duplicate_name_raises(make_study):
    make_study()
    with pytest.raises(InputError, match="already a study 'words'"):
        make_study()
