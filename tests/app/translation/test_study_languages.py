"""A study's languages: in its settings, pages, online scoring and exports."""

# ruff: noqa: RUF001

import zipfile
from pathlib import Path

import pytest
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from babblelab.app.research.review import list_listeners
from babblelab.app.session.trials import load_block
from babblelab.app.studies.archive import import_zip
from babblelab.app.studies.checking import check_study
from babblelab.app.studies.create import create_study
from babblelab.app.studies.revisions import copy_study, correct_target, format_study_file, update_study
from babblelab.app.studies.storage import StudyLockedError
from babblelab.app.studies.study import find_study
from babblelab.app.studies.validation import list_study_warnings
from babblelab.app.tasks.base import PastResponse
from babblelab.stimuli.errors import InputError
from tests.app.harness.clients import read_export
from tests.app.harness.languages import translate_to_pseudo, write_pseudo_catalogue, write_text_set
from tests.app.harness.materials import NO_SCREENING
from tests.app.harness.processes import wait_until, with_database

pytestmark = with_database("sqlite")

EXAMPLE_PATH = Path(__file__).parents[3] / "examples" / "studies" / "german.toml"
GERMAN_WORDS = ["schön", "schon", "Straße"]


@pytest.fixture
def make_text_study(make_study, tmp_path):
    """A function that creates a study of `texts`, whose manifest has `columns`."""

    def create_text_study(keys="", texts=GERMAN_WORDS, screening=NO_SCREENING, **columns):
        write_text_set(tmp_path / "adult", texts, **columns)
        return make_study(f'stimuli = ["adult"]\n{screening}{keys}')

    return create_text_study


def complete_test(home, study, listener, responses):
    """Answer each trial with the entry of `responses` for its text, and return the exported rows."""
    listener.give_consent().begin_block()
    block, history = load_block(home, study, listener.code, listener.page["step"]), []
    while "over" not in listener.progress:
        trial = block.build_trial(len(history), history)
        history.append(PastResponse(trial.item_index, listener.answer_trial(responses[trial.target])))
    return read_export(home, study, everything=True)


@pytest.mark.parametrize(
    ("keys", "columns", "expected_page", "expected_stimuli"),
    [
        ('language = "German"', {}, "de", "de"),
        ("", {"Language": "DE_at"}, "de-AT", "de-AT"),
        ('page_language = "cmn"', {"language": "de"}, "zh", "de"),
        ('page_language = "fr"', {}, "fr", "en"),
        ('page_language = "es"', {"language": ["de", "en", "de"]}, "es", ""),
    ],
)
def test_page_has_language_of_pages_and_of_stimuli(
    make_text_study, visit_app, keys, columns, expected_page, expected_stimuli
):
    make_text_study(keys, **columns)
    listener = visit_app().give_consent()
    assert f'<html lang="{expected_page}" dir="ltr">' in listener.text
    assert f'data-stimulus-language="{expected_stimuli}"' in listener.text
    assert "Listening" not in listener.text.partition("<title>")[2].partition("</title>")[0]


@pytest.mark.parametrize(
    ("keys", "columns", "expected"),
    [
        ('language = "Klingonish"', {}, r"`language` is invalid.*de \(German\)"),
        ("", {"language": "L2"}, r"adult/0.wav, manifest column `language`.*zh \(Mandarin\)"),
        ("", {"language": ["de", "en", "de"]}, r"`page_language` is missing.*\(de, en\)"),
        ("", {"language": ["de", "en", ""]}, "adult/2.wav has no `language`"),
        ('language = "it"', {}, "`catalogue` is missing.*babblelab study catalogue it"),
        ('language = "zh-TW"', {}, "but not in 'zh-TW'"),
        ('language = "de"\ncatch.trials = 2', {}, "`catch.stimuli` is required.*built-in words are English"),
        ('catalogue = "it.po"', {}, r"it\.po"),
        ('messages.Play.again = "x"', {}, "`messages.Play` must be text in quotes"),
    ],
)
def test_create_study_invalid_language_settings_name_cause(make_text_study, keys, columns, expected):
    with pytest.raises(InputError, match=expected):
        make_text_study(keys, **columns)


def test_language_key_overrides_manifest_with_warning(make_text_study):
    study = make_text_study('language = "de"', language="en")
    assert study.stimulus_language == "de"
    assert "use `page_language`" in list_study_warnings(study)[0]


def test_practice_without_own_words_never_uses_english_words(make_text_study):
    keys = 'language = "de"\ntasks = ["dictation", "choice"]\ntask_design = "within"'
    study = make_text_study(keys, screening="")
    assert [item.text for item in study.design.items] == GERMAN_WORDS
    assert study.list_trial_steps(0) == ["test-dictation", "practice-choice", "test-choice"]
    assert "Name a set of other words in `practice.stimuli`" in list_study_warnings(study)[0]


def test_practice_with_english_stimuli_and_other_pages_has_built_in_words(make_text_study):
    study = make_text_study('page_language = "de"', ["bed", "bad"], screening="")
    assert {study.design.items[index].set for index in study.design.list_item_indices("practice")} == {
        "built-in"
    }


def test_choice_words_that_differ_only_in_an_accent_stay_distinct(home, make_text_study, visit_app):
    study = make_text_study('tasks = "choice"', language="de")
    rows = complete_test(home, study, visit_app(), dict.fromkeys(GERMAN_WORDS, "schon"))
    assert {(*sorted(row["choices"].split("|")), row["language"]) for row in rows} == {
        ("Straße", "schon", "schön", "de")
    }
    assert "stimulus_language" not in rows[0]


@pytest.mark.parametrize(
    ("language", "target", "response", "is_correct"),
    [
        ("de", "Bär", "bar", False),
        ("fr", "verre", "vert", True),
        ("zh", "妈", "ma1", True),
        ("zh", "妈", "马", False),
    ],
)
def test_catch_trial_is_scored_in_study_language(
    home, tmp_path, make_text_study, visit_app, language, target, response, is_correct
):
    write_text_set(tmp_path / "clear", [target])
    study = make_text_study(
        f'language = "{language}"\ncatch = {{ stimuli = "clear", trials = 1 }}', ["1", "2"]
    )
    complete_test(home, study, visit_app(), {target: response, "1": "1", "2": "2"})
    assert ("failed catch" not in list_listeners(home, study)[0].flags) == is_correct


@pytest.mark.parametrize(
    ("language", "keys", "responses", "expected_scores"),
    [
        (
            "de",
            "",
            {"Wir sehen drei Bären": "wir sehen 3 Baeren", "Das ist sehr schön": "das ist sehr schon"},
            [1, 0.75],
        ),
        ("zh", "", {"我想喝水": "wo3 xiang3 he1 shui3", "他买了书": "他卖了书"}, [1, 0.75]),
        ("es", 'responses = "digits"', {"tres cinco ocho": "358", "uno cero seis": "160"}, [1, 0]),
        ("zh", 'responses = "digits"', {"三五八": "358", "一零六": "160"}, [1, 0]),
    ],
)
def test_adaptive_track_is_scored_in_study_language(
    home, make_text_study, visit_app, language, keys, responses, expected_scores
):
    study = make_text_study(
        f'tasks = "adaptive"\n[adaptive]\ntrials = 2\n{keys}', list(responses), language=language
    )
    scores = {
        row["target"]: float(row["online_score"])
        for row in complete_test(home, study, visit_app(), responses)
    }
    assert [scores[target] for target in responses] == expected_scores


def test_carrier_phrase_without_spaces_is_removed(make_text_study):
    study = make_text_study('language = "zh"\ntest.carrier = "我读_字"', ["我读妈字", "我读大马字"])
    assert [item.text for item in study.design.items] == ["妈", "大马"]


def test_phones_are_ipa_in_manifest_check_and_correction(home, make_text_study):
    study = make_text_study('language = "de"', phones=["ʃøːn", "", ""])
    assert check_study(study).get_pronunciation(study.design.items[1]).phones.replace("ˈ", "") == "ʃ oː n"
    assert correct_target(home, study, 1, "Schal", "ʃaːl").design.items[1].phones == "ʃ aː l"


def test_translated_options_are_exported_in_english(home, make_text_study, visit_app):
    study = make_text_study(
        'language = "fr"\ntasks = "ax"\nax = { feedback = "always", trials = 1 }', step=[1, 2, 3]
    )
    listener = visit_app().give_consent().begin_block()
    assert listener.progress["choice_labels"] == ["Identiques", "Différents"]
    listener.answer_trial("Same")
    (row,) = read_export(home, study)
    assert (row["response"], row["choices"]) == ("Same", "Same|Different")
    assert listener.progress["feedback"].endswith(
        "Bonne réponse." if row["target"] == "Same" else "Différents."
    )


def test_error_pages_are_in_study_language(app, home, make_text_study, monkeypatch):
    make_text_study('language = "es"')
    client = app.test_client()
    assert "Página no encontrada" in client.get("/s/words/no/such/page").text
    assert "Solicitud incorrecta" in client.delete("/s/words/next").text
    assert "no se ha iniciado" in client.post("/s/words").text
    assert "identificador de participante no es válido" in client.get("/s/words?id=a%20b").text

    def time_out(_database):
        raise PoolTimeoutError

    monkeypatch.setattr(type(home.database), "open_connection", time_out)
    response = client.get("/s/words")
    assert (response.status_code, "no puede guardar" in response.text) == (503, True)


@pytest.mark.parametrize(
    ("path", "header", "expected"),
    [("/s/none", "it, fr-CH;q=0.8, en;q=0.5", "fr"), ("/", "en-GB, de", "en"), ("/admin/none", "de", "en")],
)
def test_page_without_study_follows_browser_language(app, path, header, expected):
    page = app.test_client().get(path, headers={"Accept-Language": header}, follow_redirects=True).text
    assert f'<html lang="{expected}"' in page


def test_catalogue_and_overrides_are_stored_with_study(home, tmp_path, make_text_study, visit_app):
    write_pseudo_catalogue(tmp_path / "ar.po")
    study = make_text_study('page_language = "ar"\ncatalogue = "ar.po"\nmessages."I agree" = "<b>Ja</b>"')
    (tmp_path / "ar.po").unlink()
    (tmp_path / "words.toml").write_text(format_study_file(study), "utf-8")
    assert update_study(home, study, tmp_path / "words.toml").revision == 1
    copy_study(home, study, "copy", paused=False)
    page = visit_app("/s/copy").text
    assert '<html lang="ar" dir="rtl">' in page
    assert translate_to_pseudo("Before you begin") in page
    assert "<button>&lt;b&gt;Ja&lt;/b&gt;</button>" in page


def test_update_study_changes_language_until_a_listener_begins(home, tmp_path, make_text_study, visit_app):
    study, path = make_text_study(), tmp_path / "words.toml"
    text = path.read_text()
    path.write_text(f'{text}language = "de"')
    assert update_study(home, study, path, keep_stimuli=True).design.items[0].language == "de"
    visit_app().give_consent()
    path.write_text(f'{text}language = "de"\nmessages.Start = "Los"')
    assert update_study(home, study, path).translator.gettext("Start") == "Los"
    path.write_text(f'{text}language = "de"\nmessages.Strat = "Los"')
    with pytest.raises(InputError, match="'Strat' is not an English message"):
        update_study(home, study, path)
    path.write_text(f'{text}language = "fr"')
    with pytest.raises(StudyLockedError, match="`language`"):
        update_study(home, study, path)


def test_admin_form_stores_override_and_reports_invalid_one(home, make_text_study, researcher):
    make_text_study('language = "de"')
    form_path, path = "/admin/studies/words/edit", "/admin/new?mode=edit&study=words"
    assert 'value="de"' in researcher.get(form_path).text
    fields = {"messages": "n1", "messages.n1:key": "{count} play left"}
    assert (
        "lacks the placeholder {count}"
        in researcher.post(path, form_path, **fields, **{"messages.n1": "x"}).text
    )
    researcher.post(path, form_path, **fields, **{"messages.n1": "Einmal\r\n{count}-mal"})
    assert find_study(home, "words").translator.ngettext("{count} play left", "", 2) == "2-mal"


def test_admin_form_stores_pasted_catalogue(home, tmp_path, make_text_study, researcher, visit_app):
    make_text_study()
    write_pseudo_catalogue(tmp_path / "ar.po")
    catalogue = (tmp_path / "ar.po").read_text("utf-8").replace("\n", "\r\n")  # as a browser submits it
    form_path, path = "/admin/studies/words/edit", "/admin/new?mode=edit&study=words"
    researcher.post(path, form_path, page_language="ar", catalogue=catalogue)
    wait_until(lambda: find_study(home, "words").revision == 2)  # a change of language is a background job
    assert translate_to_pseudo("Before you begin") in visit_app().text
    assert '<html lang="en" dir="ltr">' in researcher.get(form_path).text


def test_create_study_empty_catalogue_is_refused(tmp_path, make_text_study):
    (tmp_path / "de.po").touch()
    with pytest.raises(InputError, match=r"'de\.po', which is empty"):
        make_text_study('language = "de"\ncatalogue = "de.po"')


def test_import_zip_catalogue_outside_archive_is_refused(home, tmp_path):
    write_pseudo_catalogue(tmp_path / "ar.po")
    with zipfile.ZipFile(tmp_path / "study.zip", "w") as archive:
        archive.writestr("study.toml", 'name = "a"\nstimuli = "adult"\ncatalogue = "../ar.po"')
    with pytest.raises(InputError, match="outside the zip"):
        import_zip(home, tmp_path / "study.zip", None)


def test_example_study_has_german_practice_and_catch_trials(home, tmp_path):
    write_text_set(tmp_path / "natural", GERMAN_WORDS)
    write_text_set(tmp_path / "practice", ["Tisch", "Fenster"])
    write_text_set(tmp_path / "catch", ["Garten", "Sommer"])
    study = create_study(home, EXAMPLE_PATH.copy_into(tmp_path))
    assert {(item.role, item.language) for item in study.design.items} == {
        (role, "de") for role in ("test", "practice", "catch")
    }
    assert list_study_warnings(study) == []
