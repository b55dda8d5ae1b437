"""File names and study files in an uploaded zip."""

import unicodedata

import pytest

from babblelab.app.studies.archive import import_zip
from babblelab.stimuli.errors import InputError
from tests.app.harness.archives import write_unflagged_zip
from tests.app.harness.materials import write_tone_set
from tests.app.harness.processes import with_database

pytestmark = with_database("sqlite")


@pytest.fixture
def import_files(home, tmp_path):
    """A function that zips and imports `files`. A content of None is a tone."""
    wav_bytes = (write_tone_set(tmp_path / "source") / "bed_1.wav").read_bytes()

    def import_archive(files, form_values, encoding="utf-8"):
        contents = {name: wav_bytes if content is None else content for name, content in files.items()}
        return import_zip(home, write_unflagged_zip(tmp_path / "a.zip", contents, encoding), form_values)

    return import_archive


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_import_zip_unflagged_utf8_names_gives_composed_texts(import_files, form):
    texts = ["naïve", "won\u2019t", "한글", "über"]
    names = [unicodedata.normalize(form, f"Renée/{text}.wav") for text in texts]
    study = import_files(dict.fromkeys(names), {"name": "w", "tasks": "choice", "practice": False})
    assert {(item.condition, item.text) for item in study.design.items} == {("Renée", text) for text in texts}
    assert set(study.design.groups[0].words) == set(texts)


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_import_zip_decomposed_names_match_manifest_and_study_file(import_files, form):
    files = {
        "Rene\u0301e/Chloe\u0308.wav": None,
        "Rene\u0301e/manifest.csv": unicodedata.normalize(form, "file,text\nChloë.wav,bed"),
        "study.toml": unicodedata.normalize(form, 'name = "w"\nstimuli = ["Renée"]'),
    }
    item = import_files(files, None).design.items[0]
    assert (item.condition, item.text) == ("Renée", "bed")


def test_import_zip_legacy_code_page_raises(import_files):
    with pytest.raises(InputError, match=r"a/s.n\.wav.*not UTF-8"):
        import_files({"a/søn.wav": None}, {"name": "w"}, "cp850")


def test_import_zip_names_equal_after_normalisation_raises(import_files):
    with pytest.raises(InputError, match="two files named 'a/née"):
        import_files({"a/née.wav": None, "a/ne\u0301e.wav": None}, {"name": "w"})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("study.toml", 'name = "x"'),
        ("a/b/Mine.TOML", "not = valid ="),
        ("study.toml.txt", 'Tasks = "choice"'),
    ],
)
def test_import_zip_study_file_with_form_values_raises(import_files, name, content):
    with pytest.raises(InputError, match=f"contains the study file {name}, but"):
        import_files({"a/bed.wav": None, name: content}, {"name": "w"})


def test_import_zip_unrelated_toml_is_not_a_study_file(import_files):
    assert import_files({"a/bed.wav": None, "pyproject.toml": "[project]"}, {"name": "w"}).name == "w"
