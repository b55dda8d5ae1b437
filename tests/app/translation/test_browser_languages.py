"""Translated studies in Chromium: every text that is shown, right-to-left layout, and keyboard input."""

import re

import pandas as pd
import pytest
from selenium.webdriver import Keys

from babblelab.app.home import Home
from babblelab.app.research.report import make_report
from tests.app.harness.browsers import BrowserListener, run_fast_server
from tests.app.harness.clients import read_export
from tests.app.harness.languages import write_pseudo_catalogue, write_text_set
from tests.app.harness.materials import NO_SCREENING, create_tone_study

pytestmark = [pytest.mark.browser, pytest.mark.slow]

# By language: a practice word, and what the listener types for each test word.
WORDS = {
    "de": ("Tisch", {"Straße": "Straße", "Lied": "Lid"}),
    "es": ("mesa", {"niño": "niño", "vaca": "baca"}),
    "fr": ("table", {"été": "été", "verre": "vert"}),
    "zh": ("书", {"妈": "妈", "马": "ma3"}),
}
QUESTION = '[[questionnaire.questions]]\nid = "age"\ntext = "?"\ntype = "number"\nmin = 18\n'
ALL_TASKS_KEYS = """
stimuli = ["natural", "old"]
page_language = "ar"
catalogue = "ar.po"
tasks = [
  "adaptive", "choice", "rating", "comparison", "preference", "mushra", "identification",
  "abx", "ax", "oddity"
]
task_design = "within"
volume = false
headphones = false
practice = false
test = { lead_in_ms = 0, trials = 1 }
confidence.tasks = "choice"
adaptive = { responses = "digits", trials = 1, stimuli = "natural", noise_lead_ms = 0, noise_tail_ms = 0 }
rating = { reference = "natural", scales = ["similarity", "effort"], gap_ms = 10 }
comparison.gap_ms = 10
preference = { no_preference = true, gap_ms = 10 }
mushra = { reference = "natural", anchors = "none" }
abx = { isi_ms = 10, pair_by = "condition" }
ax = { isi_ms = 10, pair_by = "condition", feedback = "always" }
oddity = { isi_ms = 10, pair_by = "condition" }
"""
# Collects, across pages, every text that a page has held, including hidden text and accessible names.
COLLECT_TEXT_SCRIPT = """
new MutationObserver(() => {
  const texts = new Set(JSON.parse(sessionStorage.getItem("texts")));
  for (const element of document.querySelectorAll(":not(script, noscript, #code, strong[translate])")) {
    for (const node of element.childNodes) if (node.nodeType === Node.TEXT_NODE) texts.add(node.data);
    for (const name of ["aria-label", "aria-valuetext", "data-reason", "title"]) {
      texts.add(element.getAttribute(name) ?? "");
    }
  }
  sessionStorage.setItem("texts", JSON.stringify([...texts]));
}).observe(document, { subtree: true, childList: true, characterData: true, attributes: true });
"""
ORDERED_ELEMENTS = ".intervals, .intervals ~ #choices, #keypad, .bands, [type=range]"
LATIN_WORD_PATTERN = re.compile(r"[A-Za-zÀ-ÿ]{2,}")


class TranslatedListener(BrowserListener):
    """A listener who finds controls by their English messages."""

    def translate_message(self, message):
        return self.study.translator.gettext(message)

    def find_control(self, label):
        return super().find_control(self.translate_message(label))

    def wait_for_trial(self, trial_number):
        is_shown = f"$('#progress').value === {trial_number - 1} && !$('#trial').hidden"
        return self.wait_for_script(f"{is_shown} && $('[data-response-control]').ariaDisabled === 'false'")

    def start_block(self, step):
        self.wait_for_step(step)
        self.press_button("Start")
        return self.participant.build_current_block(self.study)

    def press_physical_key(self, key, code, key_code=0):
        for event_type in ("rawKeyDown", "keyUp"):
            event = {"type": event_type, "key": key, "code": code, "windowsVirtualKeyCode": key_code}
            self.driver.execute_cdp_cmd("Input.dispatchKeyEvent", event)

    def list_foreign_words(self, *known_texts):
        """Return the Latin words that the pages have held, and that no translation or `known_texts` has."""
        texts = self.driver.execute_script("return JSON.parse(sessionStorage.getItem('texts'))")
        assert len(texts) > 50
        translations = [form for forms in self.study.translator.translations.values() for form in forms]
        known_text = re.sub(r"\{\w+\}", " ", " ".join([*translations, *known_texts]))
        return set(LATIN_WORD_PATTERN.findall(" ".join(texts))) - set(LATIN_WORD_PATTERN.findall(known_text))


@pytest.fixture(scope="module")
def open_study(driver, tmp_path_factory):
    """A function that creates a study from the sets in a directory, and opens it in the browser."""
    driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": COLLECT_TEXT_SCRIPT})
    with Home(tmp_path_factory.mktemp("home")) as home, run_fast_server(home) as server:

        def create_and_open_study(directory, text, name):
            study = create_tone_study(home, directory, text, name)
            driver.get(f"{server.url}/healthz")
            driver.execute_script("sessionStorage.clear()")
            driver.get(f"{server.url}/s/{name}")
            return TranslatedListener(driver, home, study)

        yield create_and_open_study


@pytest.mark.parametrize("language", WORDS)
def test_study_from_consent_to_report_shows_no_english(open_study, tmp_path, language):
    practice_word, responses = WORDS[language]
    write_text_set(tmp_path / "natural", list(responses), language=language)
    write_text_set(tmp_path / "practice", [practice_word])
    keys = 'stimuli = "natural"\npractice.stimuli = "practice"\ntest.lead_in_ms = 0\n'
    keys += "" if language == "de" else "headphones = false\n"
    listener = open_study(tmp_path, keys + QUESTION, language)
    listener.press_button("I agree")
    assert listener.wait_for_script("$('[name=statement]').validationMessage") == listener.translate_message(
        "To take part, please tick every box."
    )
    listener.give_consent()
    listener.fill_fields(**{"q-age": "3" + Keys.ENTER})
    assert listener.wait_for_script("$('#q-age').validationMessage") == listener.study.translator.gettext(
        "Please give a number of {limit} or more.", limit=18
    )
    listener.type_keys(Keys.END, "0", Keys.ENTER)
    listener.set_volume()
    for step in [*listener.study.entry_steps[3:], "practice-dictation", "test-dictation"]:
        block = listener.start_block(step)
        for position in range(block.trial_count):
            trial = block.build_trial(position, [])
            listener.wait_for_trial(position + 1)
            if trial.choices:
                listener.type_keys(str(trial.choices.index(trial.target) + 1))
            else:
                assert (
                    listener.wait_for_script("[document.documentElement.lang, $('#response').lang]")
                    == [language] * 2
                )
                listener.type_keys(responses.get(trial.target, trial.target), Keys.ENTER)
    listener.read_completion_code()
    assert listener.list_foreign_words() == set()
    make_report(listener.home, listener.study, tmp_path / "report")
    assert pd.read_csv(tmp_path / "report" / "summary.csv")["word_accuracy"].tolist() == [1]


def test_every_task_in_right_to_left_pseudo_locale_has_no_latin_words(open_study, tmp_path):
    for name in ("natural", "old"):
        write_text_set(tmp_path / name, ["1", "2", "3"], step=[1, 2, 3])
    write_pseudo_catalogue(tmp_path / "ar.po")
    listener = open_study(tmp_path, ALL_TASKS_KEYS.lstrip(), "tasks")
    listener.give_consent()
    for step in listener.study.list_trial_steps(0):
        block = listener.start_block(step)
        if block.task.has_own_player:
            listener.wait_for_script("$('#play-B')")
        else:
            listener.wait_for_trial(1)
        assert listener.is_accessible()
        assert listener.wait_for_script(
            "$('#widget').matches(':dir(rtl)') && "
            f"![...document.querySelectorAll('{ORDERED_ELEMENTS}')]"
            ".some((element) => element.matches(':dir(rtl)'))"
        )
        respond_on_other_layout(listener, step.partition("-")[2])
    listener.read_completion_code()
    assert listener.list_foreign_words() == set()
    responses = {row["task"]: row["response"] for row in read_export(listener.home, listener.study)}
    assert {
        task: responses[task] for task in ("adaptive", "abx", "ax", "oddity", "rating", "preference")
    } == {
        **{"adaptive": "222", "abx": "A", "ax": "Different", "oddity": "2", "rating": "2", "preference": ""}
    }
    assert not [entry for entry in listener.driver.get_log("browser") if entry["source"] != "network"]


def respond_on_other_layout(listener, task_name):
    """Respond with the key events of an AZERTY or Arabic layout, or of an IME."""
    azerty_two, enter = ("é", "Digit2"), ("Enter", "Enter", 13)
    if task_name == "mushra":
        listener.press_physical_key("\u0642", "KeyR")
        listener.wait_for_script("$('#pause').ariaDisabled === 'false'")
        for letter in "AB":
            listener.press_physical_key("Process", f"Key{letter}", 229)
            listener.wait_for_script(f"$('#rate-{letter}').ariaDisabled === 'false'")
            listener.type_keys(Keys.RIGHT)
        assert listener.wait_for_script("$('#rate-B').value") == "51"
    keys = {
        "adaptive": [azerty_two, ("\u0662", "Digit2"), ("Process", "Numpad2", 229), enter],
        "choice": [azerty_two, azerty_two],
        "rating": [azerty_two, azerty_two],
        "preference": [('"', "Digit3")],
        "mushra": [],
        "abx": [("a", "KeyQ")],
        "ax": [("\u064a", "KeyD")],
    }
    for key in keys.get(task_name, [azerty_two]):
        listener.press_physical_key(*key)
    if task_name in ("rating", "mushra"):
        listener.wait_for_script("$('#next[aria-disabled=false]')").send_keys(Keys.ENTER)


def test_dictation_enter_that_confirms_composition_does_not_submit(open_study, tmp_path):
    write_text_set(tmp_path / "natural", ["妈"])
    keys = f'stimuli = "natural"\nlanguage = "zh"\npage_language = "de"\n{NO_SCREENING}'
    listener = open_study(tmp_path, keys, "ime")
    send_command = listener.driver.execute_cdp_cmd
    listener.give_consent()
    listener.start_block("test-dictation")
    listener.wait_for_trial(1)
    assert listener.wait_for_script("[document.documentElement.lang, $('#response').lang]") == ["de", "zh"]
    enter = {"type": "keyDown", "key": "Enter", "code": "Enter", "text": "\r"}
    send_command("Input.imeSetComposition", {"text": "ma", "selectionStart": 2, "selectionEnd": 2})
    send_command("Input.dispatchKeyEvent", enter | {"windowsVirtualKeyCode": 13})  # with isComposing
    send_command("Input.insertText", {"text": "妈"})
    send_command("Input.dispatchKeyEvent", enter | {"windowsVirtualKeyCode": 229})  # as Safari sends it
    listener.type_keys("1", Keys.ENTER)
    listener.read_completion_code()
    assert [row["response"] for row in read_export(listener.home, listener.study)] == ["妈1"]
