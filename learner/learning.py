"""`learn`: searches for the articulation of words, and writes the result as a stimulus set.

A call passes through three other modules: `token_tasks` validates the words and lists the tokens,
`token_learning` learns one token, and `learned_sets` runs the workers and writes the output directory.
"""

from collections.abc import Iterable
from copy import deepcopy
from functools import partial
from pathlib import Path

from babblelab.learner.learned_sets import METADATA_FILE, TokenBatch, build_run_metadata, run_batch
from babblelab.learner.runs.directory import check_run_directory
from babblelab.learner.settings import Settings
from babblelab.learner.token_tasks import build_token_tasks, log_task_phones
from babblelab.stimuli.languages.word_lists import load_lexicon
from babblelab.stimuli.lexicon import Lexicon
from babblelab.stimuli.sets import StimulusSet
from babblelab.stimuli.word_entries import Word, collect_words


def learn(
    words: Iterable[Word] | Word,
    out: Path | str,
    settings: Settings | None = None,
    *,
    tokens: int = 1,
    jobs: int | None = None,
    lexicon: Lexicon | Path | str | None = None,
    words_file: Path | str | None = None,
) -> StimulusSet:
    """Learn words by trial and error on a simulated vocal tract.

    Calling it again with the same settings learns only the tokens that are missing from `out`.

    Args:
        words: One word or several. Each is a spelling or a pair of a spelling and its ARPAbet
            phones, such as `("zog", "Z AA1 G")`. A repeated word is learned once. An abbreviation that
            is spelled out must be in capitals.
        out: The output directory: new, empty, or from an earlier run to resume.
        settings: The speaker, the seed and the learning method. None selects the defaults.
        tokens: The number of tokens of each word.
        jobs: The number of worker processes, which does not affect the result. None uses every core.
        lexicon: A lexicon, or a file of pronunciations to add to CMUdict.
        words_file: A word list to learn in addition to `words`, which may then be empty.

    Returns:
        The stimulus set in `out`, including tokens from earlier runs.

    Raises:
        InputError: A word, the speaker or a model is invalid, or `out` is locked, contains unrelated files or
            was created with other settings. All of these are checked before the search starts.
    """
    batch = prepare_learning_batch(
        collect_words(words, words_file),
        Path(out),
        settings or Settings(),
        token_count=tokens,
        jobs=jobs,
        lexicon=lexicon,
    )
    log_task_phones(batch.tasks)
    return run_batch(batch, jobs)


def prepare_learning_batch(
    words: Iterable[Word],
    output_directory: Path,
    settings: Settings,
    *,
    token_count: int = 1,
    jobs: int | None = None,
    lexicon: Lexicon | Path | str | None = None,
) -> TokenBatch:
    """Validate the inputs of `learn` and load its models, without writing to `output_directory`."""
    tasks = build_token_tasks(words, token_count, settings, load_lexicon(lexicon))
    # Checked before the models are loaded, because training a new speaker's tract model takes minutes.
    check_run_directory(output_directory / METADATA_FILE)

    # These import torch, which takes seconds and should not delay the errors above.
    from babblelab.learner.token_learning import check_task_supported, learn_token
    from babblelab.learner.training.provisioning import prepare_learner

    learner = prepare_learner(settings, tasks, jobs)
    # A motor model or a recogniser may support only some words. Test on a copy, because building the
    # feedback adapts the recogniser to this CPU, and a worker may have a different one.
    learner_copy = deepcopy(learner)
    for task in tasks[::token_count]:
        check_task_supported(learner_copy, task)
    metadata = build_run_metadata(settings, learner)
    return TokenBatch(output_directory, metadata, learner.speaker, tasks, partial(learn_token, learner))
