"""The features from which a stimulus's accuracy is predicted.

Each describes the target against all its competitors at once, so that one calibration serves any number of
alternatives, and none refers to a word or a phone of one language.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from scipy.special import expit, logsumexp, softmax

from babblelab.evaluation.listening.recognise import RecognitionTrial, collect_results, summarise_clips
from babblelab.evaluation.listening.recogniser import RecognitionResult, SpeechRecogniser, read_clip
from babblelab.stimuli.audio import Audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.languages import get_language
from babblelab.stimuli.levels import to_decibels

MARGIN_PREFIX, CONTRAST_PREFIX = "margin:", "contrast:"
OTHER_CONTRAST = f"{CONTRAST_PREFIX}other"  # any difference but one consonant for another
MARGIN_SCALE_NATS = 2.0  # a margin counts linearly below about this value, and logarithmically above it
MAX_MARGIN_NATS = 50.0
CONTRAST_COMPETITOR_COUNT = 5
NARROWBAND = "narrowband"
HIGH_BAND_HZ, TELEPHONE_BAND_HZ = (4500, 7000), (2000, 3400)
# The level of the first band relative to the second is about -12 dB in wideband speech, and -68 dB otherwise.
NARROWBAND_THRESHOLD_DB, NARROWBAND_TRANSITION_DB = -38.0, 3.0


@dataclass(frozen=True)
class Evidence:
    """What the recognisers found in some stimuli. Each array has one row per stimulus.

    Attributes:
        features: The predictors, by name.
        chance_levels: One over the number of alternatives.
        audibilities: From 0, for silence or noise, to 1, for a clip in which a word is certainly audible.
    """

    features: pd.DataFrame
    chance_levels: NDArray[np.float64]
    audibilities: NDArray[np.float64]

    def select_rows(self, is_selected: NDArray[np.bool_]) -> Evidence:
        """Return the evidence of some of the stimuli."""
        return Evidence(
            self.features[is_selected], self.chance_levels[is_selected], self.audibilities[is_selected]
        )


def collect_evidence(
    trials: Sequence[RecognitionTrial], recognisers: Sequence[SpeechRecogniser], use_cache: bool = True
) -> Evidence:
    """Run each recogniser on the choice `trials`, sharing the cache with `recognise`."""
    summaries = summarise_clips(trials, min(recogniser.max_choice_duration_s for recogniser in recognisers))
    results = {
        recogniser.name: collect_results(trials, summaries, recogniser, use_cache)
        for recogniser in recognisers
    }
    rows, chance_levels, audibilities = [], [], []
    for index, (trial, summary) in enumerate(zip(trials, summaries, strict=True)):
        trial_results = {name: model_results[index] for name, model_results in results.items()}
        choices = trial.closed_set.choices if trial.closed_set else ()
        rows.append({} if summary.is_blank else _compute_features(trial, choices, trial_results))
        chance_levels.append(1 / len(choices))
        audibilities.append(0.0 if summary.is_blank else _estimate_audibility(list(trial_results.values())))
    features = pd.DataFrame(rows, range(len(rows)), dtype=float).fillna(0.0)
    return Evidence(features, np.array(chance_levels), np.array(audibilities))


def _compute_log_ratios(result: RecognitionResult) -> NDArray[np.float64]:
    """Return each alternative's score, relative to its score for a non-word if the recogniser gives that."""
    ratios = np.subtract(result.scores, result.non_word_scores or 0.0)
    return np.maximum(ratios, ratios.max() - MAX_MARGIN_NATS)


def _compute_features(
    trial: RecognitionTrial, choices: Sequence[str], results: Mapping[str, RecognitionResult]
) -> dict[str, float]:
    target_index = choices.index(trial.target)
    competitors = [choice for choice in choices if choice != trial.target]
    features: dict[str, float] = defaultdict(float)
    features[NARROWBAND] = measure_band_limitation(read_clip(trial.stimulus.path))
    competitor_weights = np.zeros(len(competitors))
    for name, result in results.items():
        ratios = _compute_log_ratios(result)
        competitor_ratios = np.delete(ratios, target_index)
        margin_nats = ratios[target_index] - logsumexp(competitor_ratios)
        margin = margin_nats / MARGIN_SCALE_NATS
        features[MARGIN_PREFIX + name] = min(margin, np.arcsinh(margin))
        competitor_weights += softmax(competitor_ratios)
    strongest_indices = np.argsort(-competitor_weights, kind="stable")[:CONTRAST_COMPETITOR_COUNT]
    for index in strongest_indices:
        for name in describe_contrast(trial.target, competitors[index], trial.language):
            features[name] += competitor_weights[index] / competitor_weights[strongest_indices].sum()
    return features


def measure_band_limitation(clip: Audio) -> float:
    """Return about 1 for a clip that has only the telephone band, and about 0 for wideband speech."""
    power = np.abs(np.fft.rfft(clip.samples * np.hanning(len(clip.samples)))) ** 2
    frequencies_hz = np.fft.rfftfreq(len(clip.samples), 1 / clip.rate_hz)
    high_db, telephone_db = (
        to_decibels(np.sqrt(power[(low_hz < frequencies_hz) & (frequencies_hz < high_hz)].sum()))
        for low_hz, high_hz in (HIGH_BAND_HZ, TELEPHONE_BAND_HZ)
    )
    return float(expit((NARROWBAND_THRESHOLD_DB - (high_db - telephone_db)) / NARROWBAND_TRANSITION_DB))


def _estimate_audibility(results: Sequence[RecognitionResult]) -> float:
    """Return 1 - 1 / L, where L is the likelihood ratio of any alternative to a non-word; at least 0.

    A recogniser with no `non_word_scores` gives no such ratio. If none does, the result is 1.
    """
    log_ratios = [
        logsumexp(_compute_log_ratios(result), b=1 / len(result.scores))
        for result in results
        if result.non_word_scores
    ]
    return float(-np.expm1(-max(np.mean(log_ratios), 0.0))) if log_ratios else 1.0


@lru_cache(maxsize=100_000)
def describe_contrast(target: str, competitor: str, language: str) -> tuple[str, ...]:
    """Name the features in which the two words' first contrasting consonants differ, and those they share."""
    inventory, lexicon = get_language(language).inventory, get_language(language).create_lexicon()
    try:
        target_phones, competitor_phones = (
            inventory.list_segments(lexicon.pronounce(text).phones) for text in (target, competitor)
        )
    except InputError:
        return (OTHER_CONTRAST,)
    for edit in Levenshtein.editops(target_phones, competitor_phones):
        if edit.tag != "replace":
            continue
        first = inventory.get_features(target_phones[edit.src_pos])
        second = inventory.get_features(competitor_phones[edit.dest_pos])
        if first and second:
            return tuple(
                f"{CONTRAST_PREFIX}both {value}" if value == second[feature] else CONTRAST_PREFIX + feature
                for feature, value in first.items()
            )
    return (OTHER_CONTRAST,)
