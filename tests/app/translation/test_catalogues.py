"""The shipped catalogues, the extraction of messages, and the validation of researchers' translations."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jinja2 import Environment, nodes
from markupsafe import Markup

from babblelab.app.translation.catalogues import (
    TEMPLATE_PATH,
    build_translator,
    list_missing_messages,
    load_source_messages,
    parse_catalogue,
    validate_translations,
    write_catalogue,
)
from babblelab.app.translation.extraction import SOURCE_DIRECTORY, extract_template
from babblelab.app.translation.languages import (
    LOCALE_DIRECTORY,
    find_shipped_language,
    list_shipped_languages,
)
from babblelab.stimuli.errors import InputError
from tests.app.harness.languages import write_pseudo_catalogue

LANGUAGES = [language for language in list_shipped_languages() if language != "en"]
# Spelled as in English in at least one language.
COGNATES = {"{seconds} s", "Inaudible", "Pause"}
KEY_NAMES = {"Dead", "Delete", "Enter", "Process", "Unidentified"}
PLAYS_MESSAGE = "{count} play left", "{count} plays left"


def describe_entries(catalogue):
    return {message.id: {path for path, _ in message.locations} for message in catalogue if message.id}


def test_template_equals_messages_of_source_code():
    shipped_entries = describe_entries(parse_catalogue(TEMPLATE_PATH.read_text("utf-8")))
    assert shipped_entries == describe_entries(extract_template()), (
        "run python -m babblelab.app.translation.extraction"
    )


def test_shipped_languages_include_the_four_full_languages():
    assert set(LANGUAGES) >= {"de", "es", "fr", "zh"}


@pytest.mark.parametrize("language", LANGUAGES)
def test_shipped_catalogue_translates_every_message_with_its_placeholders(language):
    text = (LOCALE_DIRECTORY / f"{language}.po").read_text("utf-8")
    translator = build_translator(language)
    assert list_missing_messages(translator) == []
    validate_translations(language, text, {})
    for message, forms in translator.translations.items():
        assert message in COGNATES or message not in forms
        assert all(form.count("**") == message.count("**") for form in forms), message
    assert "model-made" in parse_catalogue(text).header_comment


def test_listener_templates_have_no_unmarked_text():
    directory = SOURCE_DIRECTORY / "web" / "templates"
    for path in [*directory.glob("listener/*.html"), directory / "notice.html"]:
        tree = Environment().parse(path.read_text("utf-8"))
        html = "".join(node.data for node in tree.find_all(nodes.TemplateData))
        assert not re.findall(r"[A-Za-z]+", re.sub(r"<[^>]*>", "", html)), path.name
        assert not re.findall(r'(?:aria-label|data-reason|title|alt|placeholder)="[^"]', html), path.name
        literals = {
            node.value for node in tree.find_all(nodes.Const) if re.match("[A-Z][a-z]", str(node.value))
        }
        assert literals <= list_english_forms(), path.name


def test_listener_scripts_have_no_unmarked_text():
    for path in (SOURCE_DIRECTORY / "web" / "static").rglob("*.js"):
        if path.name not in ("admin.js", "study_form.js"):
            code = re.sub(r"(?s:/\*.*?\*/)|(?<!\S)//.*", "", path.read_text("utf-8"))
            literals = {text for _, text in re.findall(r'(["`])(.*?)\1', code)}
            texts = {text for text in literals if re.match(r"[A-Z][a-z]+(?:[ .…]|$)", text)}
            assert texts - KEY_NAMES <= list_english_forms(), path.name


def list_english_forms():
    return set(re.findall(r'msgid_plural "(.*)"', TEMPLATE_PATH.read_text("utf-8"))) | set(
        load_source_messages().placeholders
    )


@pytest.mark.parametrize(
    ("tag", "expected"),
    [("de-AT", "de"), ("es-419", "es"), ("zh-CN", "zh"), ("zh-TW", None), ("zh-Hant", None)],
)
def test_find_shipped_language_region_or_script_selects_catalogue(tag, expected):
    assert find_shipped_language(tag) == expected


def test_ngettext_researcher_catalogue_follows_plural_rule(tmp_path):
    write_pseudo_catalogue(tmp_path / "ar.po")
    translator = build_translator("ar", (tmp_path / "ar.po").read_text("utf-8"))
    indices = [translator.ngettext(*PLAYS_MESSAGE, count)[-1] for count in (0, 1, 2, 3, 11, 100, 103, 5011)]
    assert (translator.direction, "".join(indices)) == ("rtl", "01234534")


def test_gettext_override_with_markup_stays_text():
    overrides = {"Participant {id}": ["<i>{id}</i> %s {"], "Next": ["</script><b>"]}
    translator = build_translator("de", "", overrides)
    expected = "&lt;i&gt;<b>{id}</b>&lt;/i&gt; %s {"
    assert translator.gettext("Participant {id}", id=Markup("<b>{id}</b>")) == expected
    assert "<" not in translator.script_catalogue
    assert json.loads(translator.script_catalogue)["translations"]["Next"] == ["</script><b>"]


def test_translate_labels_scale_with_own_label_is_unchanged():
    translator = build_translator("fr")
    assert translator.translate_labels(["Bad", "Excellent"]) == ["Mauvaise", "Excellente"]
    assert translator.translate_labels(["Mauvais", "Excellent"]) == ["Mauvais", "Excellent"]


def test_translate_labels_regional_english_applies_single_override():
    translator = build_translator("en-GB", "", {"Bad": ["Awful"]})
    assert translator.translate_labels(["Bad", "Good"]) == ["Awful", "Good"]


def test_gettext_decimal_value_has_language_separator():
    assert "0,5 " in build_translator("de").gettext("Please give a number of {limit} or more.", limit=0.5)


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        (
            {"Unintelligable": ["x"]},
            "'Unintelligable' is not an English message.*Did you mean `Unintelligible`",
        ),
        ({"{number} of {total}": ["{number}"]}, r"'\{number\} of \{total\}' lacks the placeholder \{total\}"),
        ({"Next": ["{0.__class__}"]}, r"'Next' has \{0.__class__\}, which is not"),
        ({"Next": ["a", "b"]}, "'Next' has 2 plural forms, but needs 1"),
        ({"{count} play left": ["{count}"] * 3}, "has 3 plural forms, but needs 2"),
    ],
)
def test_validate_translations_invalid_override_names_entry(overrides, expected):
    with pytest.raises(InputError, match=expected):
        validate_translations("de", "", overrides)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('msgid "Next"\nmsgstr "Avanti', "line 2: .* is not a line of a .po file"),
        ('msgid "Next"\n\nmsgid "Play"\nmsgstr "x"', "line 1: missing msgstr for msgid 'Next'"),
        ('\nmsgid "Play {letter}"\nmsgstr "{lettera}"', r"line 2: .*'Play \{letter\}' has \{lettera\}"),
        ('msgid ""\nmsgstr "Language: fr\\n"', "is for the language 'fr', but the pages are in 'it'"),
        ('msgid ""\nmsgstr "Plural-Forms: nplurals=2; plural=n/0;\\n"', "invalid Plural-Forms"),
        (
            'msgid ""\nmsgstr "Plural-Forms: nplurals=99; plural=0;\\n"',
            "nplurals is 99, but must be from 1 to 6",
        ),
        ('msgid "Next"\nmsgstr "Avanti"', r"lacks the translation of \d+ message"),
        ("", "the pages exist in de, en, es, fr, zh, but not in 'it'"),
    ],
)
def test_validate_translations_invalid_catalogue_names_cause(text, expected):
    with pytest.raises(InputError, match=expected):
        validate_translations("it", text, {})


def test_validate_translations_fuzzy_entry_counts_as_missing(tmp_path):
    write_pseudo_catalogue(tmp_path / "it.po", "it")
    text = (tmp_path / "it.po").read_text("utf-8")
    validate_translations("it", text, {})
    with pytest.raises(InputError, match=r"of 1 message.*'Welcome'"):
        validate_translations("it", text.replace('msgid "Welcome"', '#, fuzzy\nmsgid "Welcome"'), {})


PO_LINES = [
    *(
        'msgid ""',
        'msgid "Next"',
        'msgid "{count} play left"',
        'msgid_plural "x"',
        'msgctxt "x"',
        'msgstr ""',
    ),
    *(
        'msgstr "{count}"',
        'msgstr[0] "{count}"',
        'msgstr[5] "x"',
        '"Language: x y\\n"',
        '"Language: de\\n"',
        "#~ x",
    ),
    *(
        '"Plural-Forms: nplurals=0; plural=0;\\n"',
        '"Plural-Forms: x\\n"',
        '"PO-Revision-Date: x\\n"',
        "#, fuzzy",
        "",
    ),
]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(PO_LINES), max_size=7), st.sampled_from(["de", "en"]))
def test_validate_translations_any_lines_give_input_error_or_usable_translator(lines, language):
    try:
        validate_translations(language, "\n".join(lines), {})
    except InputError:
        return
    assert build_translator(language, "\n".join(lines)).ngettext(*PLAYS_MESSAGE, 7).count("7") == 1


def test_write_catalogue_shipped_language_has_translations_and_keeps_existing_file(tmp_path):
    write_catalogue("German", tmp_path / "de.po")
    assert parse_catalogue((tmp_path / "de.po").read_text("utf-8"))["Next"].string == "Weiter"
    with pytest.raises(InputError, match="exists"):
        write_catalogue("it", tmp_path / "de.po")
