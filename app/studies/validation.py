"""Warnings about a study whose settings are valid but probably unintended.

The web workers import this module, so it must not import the audio libraries that `create` needs.
"""

from collections import Counter
from contextlib import suppress

from babblelab.app.studies.counterbalancing import select_slot_items
from babblelab.app.studies.languages import get_manifest_language
from babblelab.app.studies.settings import StudySettings, build_settings_model
from babblelab.app.studies.study import Study
from babblelab.app.tasks import TASKS
from babblelab.app.texts import load_language, normalise_in_language, split_words
from babblelab.stimuli.errors import InputError

MIN_SENTENCE_WORD_COUNT = 3
PLACEHOLDER_CODE_PREFIX = "YOUR-"  # of the completion codes in the example study files


def list_study_warnings(study: Study) -> list[str]:
    """Return the warnings to show to the researcher."""
    messages = []
    test_texts = {
        study.design.items[index].normalised_text
        for group in study.design.groups
        for task_name in group.tasks
        if TASKS[task_name].needs_text
        for index in group.get_cycle(task_name)
    }
    if revealed_texts := _find_revealed_texts(study.settings, test_texts, study.design.items[0].language):
        messages.append(f"The title or instructions contain test words: {', '.join(revealed_texts)}.")
    if len(test_texts) == 1:
        messages.append(
            f"Every stimulus has the text {min(test_texts)!r}. If they differ, the set needs a manifest."
        )
    if _has_repeated_sentence(study):
        messages.append(
            "A listener will hear the same sentence more than once, and may remember it. "
            "Set `each_text_once = true` under [test] to prevent that."
        )
    for name, task in TASKS.items():
        is_configured = (
            task.settings_table == name and study.settings.get_task_settings(task) != task.settings_class()
        )
        if is_configured and name not in study.settings.tasks:
            messages.append(f"[{name}] has no effect, because `tasks` does not list {name!r}.")
    codes = [exit_page.code or "" for _, exit_page in study.settings.exits]
    if placeholders := [code for code in codes if code.startswith(PLACEHOLDER_CODE_PREFIX)]:
        messages.append(
            f"The completion code {placeholders[0]} is a placeholder. Set your recruiter's under [exits]."
        )
    return messages + _list_language_warnings(study)


def _list_language_warnings(study: Study) -> list[str]:
    messages, settings = [], study.settings
    for task_name, count in study.practice_counts.items():
        if settings.get_practice_count(task_name) > count:
            messages.append(
                f"The task {task_name} has no practice, because the built-in words are English. Name a set "
                "of other words in `practice.stimuli`, or set `practice = false`."
            )
    if settings.language:
        for cell in sorted(set(map(get_manifest_language, study.design.items)) - {""}):
            with suppress(InputError):  # the column may hold other labels
                if load_language(cell).code != load_language(settings.language).code:
                    messages.append(
                        f"A manifest gives the language {cell!r}, but responses are scored in `language`, "
                        f"which is {settings.language!r}. For the pages alone, use `page_language`."
                    )
    return messages


def _find_revealed_texts(settings: StudySettings, test_texts: set[str], language: str) -> list[str]:
    """Return the `test_texts` that occur in custom page texts, where they may prime listeners."""
    default_settings = build_settings_model()(name="default", stimuli=["."])
    custom_texts = _collect_page_texts(settings) - _collect_page_texts(default_settings)
    page_words = split_words(normalise_in_language(" ".join(custom_texts), language), language)
    page_text = f" {' '.join(page_words)} "
    return sorted(text for text in test_texts if f" {' '.join(split_words(text, language))} " in page_text)


def _collect_page_texts(settings: StudySettings) -> set[str]:
    instructions = {task.get_instructions(settings.get_task_settings(task)) for task in TASKS.values()}
    return {settings.title, settings.welcome.text, settings.practice.text, *instructions}


def _has_repeated_sentence(study: Study) -> bool:
    """Return whether the first slot of any group with an open-set task presents a sentence twice."""
    design = study.design
    for group in design.groups:
        for task_name in (
            name for name in group.tasks if TASKS[name].is_open_set and not TASKS[name].is_adaptive
        ):
            item_indices = select_slot_items(study.settings, design, group, task_name, slot=0)
            for words, count in Counter(tuple(design.items[index].words) for index in item_indices).items():
                if count > 1 and len(words) >= MIN_SENTENCE_WORD_COUNT:
                    return True
    return False
