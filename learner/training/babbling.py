"""`train repertoire`: learn each phone's initial search distribution by babbling random CVC syllables.

A phone keeps its optimiser from one syllable to the next, so it converges on parameters that work in any
context. Each round starts from the result of the previous one. The first round starts from the phonetic
features of vowels and approximants, because rounded vowels and /r/ end in local minima if they start from the
neutral shape. `context_babbling` then learns the offsets for isolated words and for connected speech.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from babblelab.learner.bundle import Learner
from babblelab.learner.feedback.losses import build_feedback
from babblelab.learner.motor.articulation import GLIDE_CONTROLS
from babblelab.learner.motor.plan import MotorPlan
from babblelab.learner.motor.repertoire import ParameterPriors, Repertoire, get_entry_name
from babblelab.learner.motor.segments import build_segments
from babblelab.learner.runs.workers import run_tasks
from babblelab.learner.search.constraints import ConstraintEvaluator
from babblelab.learner.search.loop import SearchPass, create_phone_block, group_dimensions_by_phone
from babblelab.learner.search.optimisers import CmaOptimiser
from babblelab.learner.settings import Settings
from babblelab.learner.training.context_babbling import learn_context_offsets
from babblelab.learner.training.provisioning import prepare_learner
from babblelab.learner.training.trainer import CheckpointDirectory, check_output_file
from babblelab.stimuli.files import write_file
from babblelab.stimuli.phones import PHONES, VOWELS
from babblelab.stimuli.progress import track_progress

CONSONANTS = sorted(set(PHONES) - set(VOWELS))
ONSETS = [phone for phone in CONSONANTS if phone != "NG"]
CODAS = [phone for phone in CONSONANTS if phone not in ("HH", "W", "Y")]
APPROXIMANTS = ("L", "R", "W", "Y")

INITIAL_STD = 0.7
MIN_STD, MAX_STD = 0.3, 0.8  # so that a word's search can still move, but need not start from scratch

# The offsets of tract controls from the neutral shape, in units of the search space.
FEATURE_OFFSETS = {
    "high": {"TCY": 1.0, "JA": 0.7},
    "low": {"TCY": -0.8, "JA": -1.3, "LD": 0.8},
    "front": {"TCX": 1.1, "TBY": 0.7},
    "back": {"TCX": -1.0, "TTX": -0.7},
    "round": {"LP": 1.3, "LD": -1.1},
    "retroflex": {"TTY": 2.5, "TTX": -1.2, "TCX": -0.4, "LP": 0.6, "LD": -0.6},
    "lateral": {"TTY": 2.2, "TS3": -2.5, "TCX": -0.7},
}
# The features of the first target and, after ">", those of a diphthong's second target.
PHONE_FEATURES = {
    "IY Y": "high front",
    "IH EH": "front",
    "AE": "low front",
    "AA": "low back",
    "AO": "low back round",
    "UH": "back round",
    "UW W": "high back round",
    "ER R": "retroflex",
    "L": "lateral",
    "EY": "front > high front",
    "AY": "low back > front",
    "AW": "low > back round",
    "OY": "back round > front",
    "OW": "back > high back round",
}


def _sum_feature_offsets(features: str) -> dict[str, float]:
    offsets: dict[str, float] = defaultdict(float)
    for feature in features.split():
        for control, offset in FEATURE_OFFSETS[feature].items():
            offsets[control] += offset
    return offsets


def _build_initial_repertoire() -> Repertoire:
    """Build priors for the vowels and approximants from their phonetic features."""
    entries: dict[str, ParameterPriors] = {}
    for phones, features in PHONE_FEATURES.items():
        first_target, *glide_targets = map(_sum_feature_offsets, features.split(">"))
        for phone in phones.split():
            prefix = "approximant" if phone in APPROXIMANTS else "vowel"
            means = {f"{prefix} {control}": offset for control, offset in first_target.items()}
            for glide_target in glide_targets:
                means |= {
                    f"vowel glide {name}": glide_target[name] - first_target[name] for name in GLIDE_CONTROLS
                }
            key = f"{phone} onset" if phone in APPROXIMANTS else phone  # a coda falls back to the onset entry
            entries[key] = {name: (mean, INITIAL_STD) for name, mean in means.items()}
    return Repertoire(entries=entries)


def _cycle_shuffled_phones(phones: Sequence[str], rng: np.random.Generator) -> Iterator[str]:
    while True:
        yield from map(str, rng.permutation(phones))


def _estimate_priors(names: Sequence[str], optimiser: CmaOptimiser) -> ParameterPriors:
    """Estimate the mean and the standard deviation of each named dimension of `optimiser`."""
    means, stds = optimiser.estimate_optimum(), optimiser.sample_points(8).std(0).clip(MIN_STD, MAX_STD)
    pairs = np.c_[means, stds].round(2).tolist()
    return {name: (mean, std) for name, (mean, std) in zip(names, pairs, strict=True)}


def _run_babbling_round(task: tuple[Learner, Repertoire, int, Sequence[int]]) -> Repertoire:
    """Run one generation on each of a series of syllables, and return the updated repertoire.

    `task` is a learner, the current repertoire, the number of syllables and a seed.
    """
    learner, repertoire, syllable_count, seed = task
    settings, rng = Settings(), np.random.default_rng(seed)
    engine = learner.create_engine(rng)
    onsets, vowels, codas = (
        _cycle_shuffled_phones(phones, rng) for phones in (ONSETS, sorted(VOWELS), CODAS)
    )
    optimisers: dict[str, CmaOptimiser] = {}
    dimension_names: dict[str, list[str]] = {}
    priors, losses = Repertoire(entries=repertoire.entries), []  # the entries must not absorb the offsets
    for _ in range(syllable_count):
        phones = (next(onsets), f"{next(vowels)}1", next(codas))
        plan = MotorPlan(build_segments("", phones), learner.speaker)
        space, blocks = priors.build_search_space(plan), []
        for phone_index, dimensions in group_dimensions_by_phone(
            plan, np.arange(len(plan.parameter_names))
        ).items():
            key = get_entry_name(plan, phone_index)
            if key not in optimisers:
                optimisers[key] = CmaOptimiser(space[dimensions], 0, rng)
                dimension_names[key] = [plan.parameter_names[dimension] for dimension in dimensions]
            blocks.append(create_phone_block(plan, phone_index, dimensions, optimisers[key]))
        feedback = build_feedback(settings, learner.perception_model, phones, rng=rng)
        evaluator = ConstraintEvaluator(plan, settings.resolved_objectives)
        search = SearchPass(plan, engine, feedback, evaluator, blocks, space)
        search.run_generation(CmaOptimiser.population_size)
        losses += search.losses

    entries = repertoire.entries | {
        key: _estimate_priors(dimension_names[key], optimiser) for key, optimiser in optimisers.items()
    }
    report: dict[str, str | float] = {"speaker": learner.speaker.name, "size": round(learner.speaker.size, 3)}
    if losses:  # a very short round may have no feasible candidate
        report["loss"] = round(float(np.median(losses[-len(losses) // 10 :])), 3)
    return repertoire.model_copy(update={"learning": report, "entries": dict(sorted(entries.items()))})


def train_repertoire(
    out: Path | str,
    speaker: Path | str = "adult",
    *,
    start: Path | str | None = None,
    rounds: int = 2,
    syllables: int = 1150,
    words: int | None = None,
    phrases: int | None = None,
    seed: int = 0,
) -> Repertoire:
    """Learn a repertoire by babbling. An interrupted run resumes after its last complete round.

    Args:
        out: A new JSON file for the repertoire.
        speaker: A speaker's name or a speaker file.
        start: The repertoire file to start from; by default, priors derived from phonetic features.
        rounds: The number of rounds of syllables. With 0, the entries of `start` are kept.
        syllables: The number of syllables in each round.
        words: The number of words from which the offsets for isolated words are learned; by default, as many
            as the syllables of all rounds. With 0, those offsets of `start` are kept.
        phrases: The same for connected speech; by default, half as many.
        seed: The random seed.

    Returns:
        The repertoire that was written to `out`.

    Raises:
        InputError: `out` exists, or `speaker` or `start` is invalid.
    """
    check_output_file(Path(out))  # preparing the learner may train a tract model, which takes minutes
    learner = prepare_learner(Settings(speaker=speaker, start=start or "neutral"))
    repertoire = learner.repertoire if start else _build_initial_repertoire()
    words = rounds * syllables if words is None else words
    phrases = words // 2 if phrases is None else phrases
    settings = (learner.speaker, learner.checksums, rounds, syllables, words, phrases, seed)
    with CheckpointDirectory(Path(out), settings) as checkpoints:
        for index in track_progress(range(rounds), "Babbling", rounds):
            checkpoint_path = checkpoints.get_path(f"round-{index}.json")
            if not checkpoint_path.exists():
                task = (learner, repertoire, syllables, (seed, index))
                ((_, repertoire),) = run_tasks(_run_babbling_round, [task], 1)
                write_file(checkpoint_path, repertoire.model_dump_json().encode())
            repertoire = Repertoire.model_validate_json(checkpoint_path.read_bytes())
        repertoire = learn_context_offsets(learner, repertoire, "word", words, seed, checkpoints)
        repertoire = learn_context_offsets(learner, repertoire, "phrase", phrases, seed, checkpoints)
        write_file(Path(out), (repertoire.model_dump_json() + "\n").encode())
    return repertoire
