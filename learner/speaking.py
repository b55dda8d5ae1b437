"""`speak`: synthesises new words and sentences from a learned set, without a search (Xu et al. 2024).

`donors` gives each phone the motor parameters of a learned one. The motor model then gives it the timing of
its new position.
"""

import hashlib
import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from babblelab.learner.bundle import Learner
from babblelab.learner.donors import DonorIndex
from babblelab.learner.engines.vtl import VtlEngine
from babblelab.learner.feedback.losses import load_perception_model
from babblelab.learner.gesture_file import load_gesture_speaker, read_gesture
from babblelab.learner.learned_sets import METADATA_FILE, TokenBatch, build_run_metadata, run_batch
from babblelab.learner.motor.parameters import NamedParameters
from babblelab.learner.motor.plan import MotorModel, MotorPlan
from babblelab.learner.motor.repertoire import (
    Repertoire,
    add_default_contexts,
    find_repertoire,
    read_repertoire,
)
from babblelab.learner.motor.segments import build_segments
from babblelab.learner.motor.utterance import FOCUS_MARK
from babblelab.learner.search.loop import evaluate_candidate
from babblelab.learner.settings import Settings
from babblelab.learner.token_learning import build_search_problem, encode_token_files
from babblelab.learner.token_tasks import TokenTask, build_token_tasks, log_task_phones
from babblelab.learner.utterance_learning import build_phrase_plan, evaluate_utterance
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages.word_lists import load_lexicon
from babblelab.stimuli.lexicon import Lexicon
from babblelab.stimuli.phones import strip_stress
from babblelab.stimuli.sets import StimulusSet, read_set
from babblelab.stimuli.word_entries import Word, collect_words

logger = logging.getLogger(__name__)


def speak(
    words: Iterable[Word] | Word,
    source: Path | str,
    out: Path | str,
    *,
    tokens: int = 1,
    jobs: int | None = None,
    lexicon: Lexicon | Path | str | None = None,
    words_file: Path | str | None = None,
    rate: float | None = None,
    pitch_hz: float | None = None,
    voice_quality: str | None = None,
) -> StimulusSet:
    """Synthesise words or sentences with the speaker and the phones of a learned set, without a search.

    Args:
        words: One word or sentence, or several. Each is a spelling or a pair of a spelling and its ARPAbet
            phones, such as `("zog", "Z AA1 G")`.
        source: The directory of a set created by `learn`.
        out: The output directory: new, empty, or from an earlier run to resume.
        tokens: The number of tokens of each word. Token n prefers the tokens numbered n in `source`.
        jobs: The number of worker processes, which does not affect the result. None uses every core.
        lexicon: A lexicon, or a file of pronunciations to add to CMUdict.
        words_file: A word list to synthesise in addition to `words`, which may then be empty.
        rate: The speaking rate, from 0.5 to 1.5 times the normal one. None selects that of `source`.
        pitch_hz: The pitch around which the voice moves, from 60 to 400 Hz. None selects that of `source`.
        voice_quality: "modal", "breathy" or "pressed". None selects that of `source`.

    Returns:
        The stimulus set in `out`, including tokens from earlier runs.

    Raises:
        InputError: A word or a setting is invalid, a word in isolation needs a phone that `source` lacks,
            `source` has no usable gestures, or `out` is locked, contains unrelated files or was created from
            other gestures or settings.
    """
    batch = prepare_speaking_batch(
        collect_words(words, words_file),
        Path(source),
        Path(out),
        token_count=tokens,
        lexicon=lexicon,
        voice_controls={"rate": rate, "pitch_hz": pitch_hz, "voice_quality": voice_quality},
    )
    log_task_phones(batch.tasks)
    return run_batch(batch, jobs)


def prepare_speaking_batch(
    words: Iterable[Word],
    source_directory: Path,
    output_directory: Path,
    *,
    token_count: int = 1,
    lexicon: Lexicon | Path | str | None = None,
    condition: str | None = None,
    voice_controls: Mapping[str, Any] | None = None,
) -> TokenBatch:
    """Validate the inputs of `speak` and choose each token's parameters, without writing anything.

    The values of `voice_controls` that are not None override those of the source set.
    """
    gesture_paths = sorted(
        source_directory / stimulus.extra["gesture"]
        for stimulus in read_set(source_directory)
        if stimulus.extra.get("gesture")
    )
    if not gesture_paths:
        raise InputError(f"{source_directory} has no gestures. Use a set created by `babblelab learn`.")
    donors = [read_gesture(path) for path in gesture_paths]
    overrides = {name: value for name, value in (voice_controls or {}).items() if value is not None}
    voice = _read_voice_controls(source_directory) | overrides
    settings = Settings(engine="vtl", trials=0, condition=condition, motor=donors[0].skill.motor, **voice)
    if settings.motor == "van-niekerk":
        raise InputError(
            f"{source_directory} was learned with the motor model 'van-niekerk', which cannot join syllables."
        )
    tasks = build_token_tasks(words, token_count, settings, load_lexicon(lexicon))
    learner = Learner(load_gesture_speaker(gesture_paths[0]), load_perception_model())
    repertoire_path = find_repertoire(settings.resolved_start, learner.speaker)
    repertoire = add_default_contexts(read_repertoire(repertoire_path)) if repertoire_path else Repertoire()
    donor_index = DonorIndex(donors, learner.speaker, repertoire)
    _check_phones_available(tasks[::token_count], donor_index)
    parameters_by_stem = {}
    for task in tasks:
        if task.token_number == 1:  # the tokens of one text are consecutive
            plans = _build_plans(learner, task)
        text = task.text.replace(FOCUS_MARK, "")
        parameters_by_stem[task.stem] = donor_index.build_parameters(plans, text, task.token_number)
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in gesture_paths)).hexdigest()
    metadata = build_run_metadata(settings, learner)
    voice = {name: metadata["settings"][name] for name in settings.voice_controls}
    metadata["settings"] = {"speaker": learner.speaker.name, "start": f"gestures {digest}", **voice}
    create_token = partial(_synthesise_token, learner, parameters_by_stem)
    return TokenBatch(output_directory, metadata, learner.speaker, tasks, create_token)


def _read_voice_controls(source_directory: Path) -> dict[str, Any]:
    """Return the rate, pitch and voice quality with which a set was created. The metadata is optional."""
    path = source_directory / METADATA_FILE
    try:
        stored_values = json.loads(path.read_bytes())["settings"]
        values = {name: value for name in Settings().voice_controls if (value := stored_values.get(name))}
        return TypeAdapter(Settings).validate_python(values).voice_controls if values else {}
    except FileNotFoundError:
        return {}
    except (InputError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not the metadata of a learned set. Restore or remove it.") from error


def _check_phones_available(tasks: Iterable[TokenTask], donor_index: DonorIndex) -> None:
    """Reject a word in isolation whose phone has no donor. In connected speech, it keeps its prior."""
    missing_phones = set()
    for task in tasks:
        for phone in strip_stress(task.phones):
            if phone in donor_index:
                continue
            if not task.phrases:
                raise InputError(
                    f"{task.text!r} needs {phone}, which no word of the source set contains. "
                    "Learn a word with it."
                )
            missing_phones.add(phone)
    if missing_phones:
        logger.warning(
            "The source set lacks these phones, which come from the shipped repertoire: %s.",
            " ".join(sorted(missing_phones)),
        )


def _build_plans(learner: Learner, task: TokenTask) -> Sequence[MotorPlan]:
    """Return the motor plan of each of the task's phrases, or that of its word."""
    if task.phrases:
        return [build_phrase_plan(learner, task.settings, phrase) for phrase in task.phrases]
    return [
        MotorPlan(build_segments(task.text, task.phones), learner.speaker, MotorModel(task.settings.motor))
    ]


def _synthesise_token(
    learner: Learner, parameters_by_stem: Mapping[str, NamedParameters], task: TokenTask
) -> dict[str, bytes]:
    parameters, vtl_engine = parameters_by_stem[task.stem], VtlEngine(learner.speaker)
    if task.phrases:
        phones = iter(parameters.phones)
        points = [
            plan.build_point(NamedParameters(parameters.word, list(islice(phones, plan.phone_count))))
            for plan in _build_plans(learner, task)
        ]
        candidate = evaluate_utterance(learner, task, points)
    else:
        plan, feedback = build_search_problem(learner, task)  # the feedback only supplies the recorded loss
        candidate = evaluate_candidate(plan, plan.build_point(parameters), vtl_engine, feedback)
    return encode_token_files(task, vtl_engine, candidate)
