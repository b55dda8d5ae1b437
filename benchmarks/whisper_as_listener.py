"""Compare Whisper with human listeners: `python -m benchmarks.whisper_as_listener [--full]`.

Closed-set choice was tuned on the Hillenbrand speakers whose number is divisible by three, and is evaluated
here on the others. Intervals are 95% Wilson intervals over tokens.
"""

import tempfile
from pathlib import Path

import click
import pandas as pd
from scipy.stats import binomtest, spearmanr

from babblelab.evaluation.listening.recognise import recognise
from babblelab.evaluation.scoring import score
from babblelab.stimuli.sets import write_manifest
from babblelab.stimuli.text import normalise_text

DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"
SPEAKER_GROUPS = {"man": "Men", "woman": "Women", "boy": "Children", "girl": "Children"}


def recognise_subset(directory: Path, manifest: pd.DataFrame, model: str, task: str) -> pd.DataFrame:
    """Recognise the files of `directory` that `manifest` lists."""
    rows = manifest.assign(file=[directory / file_name for file_name in manifest["file"]]).to_dict("records")
    with tempfile.TemporaryDirectory() as subset_directory:
        write_manifest(subset_directory, rows)
        return recognise(subset_directory, model=model, task=task)


def format_accuracy(is_correct: pd.Series) -> str:
    """Format a proportion correct with its Wilson interval."""
    low, high = binomtest(int(is_correct.sum()), len(is_correct)).proportion_ci(method="wilson")
    return f"{is_correct.mean():.0%} ({100 * low:.0f} to {100 * high:.0f})"


def evaluate_hillenbrand(directory: Path, tokens_per_cell: int, model: str) -> pd.DataFrame:
    """Return Whisper's and the listeners' results for a sample balanced over speaker groups and vowels."""
    tokens = pd.read_csv(directory / "manifest.csv")
    tokens["group"] = tokens["condition"].map(SPEAKER_GROUPS)
    tokens = tokens[tokens["speaker"].str[1:].astype(int) % 3 > 0].sample(frac=1, random_state=0)
    tokens = tokens.groupby(["group", "text"]).head(tokens_per_cell).reset_index(drop=True)
    votes = pd.read_csv(directory / "listener_votes.csv", index_col="file")
    votes = votes.loc[tokens["file"]].drop(columns="text")
    listener_counts = votes.sum(axis=1).to_numpy()
    dictation_scores = score(recognise_subset(directory, tokens, model, "dictation"))
    choice_responses = recognise_subset(directory, tokens, model, "choice")["response"]

    def compute_vote_fractions(words: pd.Series) -> list[float]:
        rows = zip(votes.index, words, listener_counts, strict=True)
        return [votes.at[file_name, word] / listener_count for file_name, word, listener_count in rows]

    agreeing_pair_counts = (votes * (votes - 1)).sum(axis=1).to_numpy()
    return tokens.assign(
        choice_response=choice_responses,
        choice_correct=choice_responses == tokens["text"],
        word_correct=dictation_scores["word_correct"].astype(float),
        vowel_correct=dictation_scores["vowel_correct"].astype(float),
        human_accuracy=compute_vote_fractions(tokens["text"]),
        whisper_agreement=compute_vote_fractions(choice_responses),
        human_agreement=agreeing_pair_counts / (listener_counts * (listener_counts - 1)),
    )


def print_hillenbrand_results(tokens: pd.DataFrame) -> None:
    """Print accuracy by speaker group and by word, the most frequent errors, and correlations."""
    print(f"Hillenbrand: {tokens['speaker'].nunique()} speakers\n")
    print(
        "| Speakers | n | People, choice | Whisper, choice | Dictation, vowel | Dictation, word "
        "| Whisper-listener agreement | Inter-listener agreement |\n" + "|---" * 8 + "|"
    )
    for name, group in [*tokens.groupby("group"), ("All", tokens)]:
        whisper_cells = " | ".join(
            format_accuracy(group[column]) for column in ("choice_correct", "vowel_correct", "word_correct")
        )
        print(
            f"| {name} | {len(group)} | {group['human_accuracy'].mean():.0%} | {whisper_cells} "
            f"| {group['whisper_agreement'].mean():.0%} | {group['human_agreement'].mean():.0%} |"
        )
    word_means = tokens.groupby("text")[["human_accuracy", "choice_correct"]].mean()
    print("\n" + word_means.T.to_string(float_format="{:.0%}".format))
    error_counts = tokens[~tokens["choice_correct"]].value_counts(["text", "choice_response"]).head(4)
    errors = (f"{target} as {response} ({count})" for (target, response), count in error_counts.items())
    print("\nMost frequent errors:", ", ".join(errors))
    for unit, table in (("token", tokens), ("word", word_means)):
        rho, p_value = spearmanr(table["human_accuracy"], table["choice_correct"])
        print(f"Spearman's rho between human and Whisper accuracy, by {unit}: {rho:.2f} (p = {p_value:.2g})")


def run_rhyme_test(directory: Path, clip_count: int, model: str) -> None:
    """Print Whisper's accuracy on a sample of the Modified Rhyme Test, with up to two clips per list."""
    clips = pd.read_csv(directory / "manifest.csv")
    clips["choices"] = clips.groupby("list")["text"].transform(lambda texts: "|".join(set(texts)))
    clips = clips.sample(frac=1, random_state=0).groupby("list").head(2).head(clip_count)
    choice_table = recognise_subset(directory, clips, model, "choice")
    transcripts = recognise_subset(directory, clips, model, "dictation")["response"].map(normalise_text)
    last_words = transcripts.str.split(" ").str[-1]
    dictation_scores = score(pd.DataFrame({"target": choice_table["target"], "response": last_words}))
    print(f"\nRhyme test: {len(clips)} clips of {clips['speaker'].nunique()} talkers")
    print("Choice among six:", format_accuracy(choice_table["response"] == choice_table["target"]))
    print("Dictation, last word:", format_accuracy(dictation_scores["word_correct"].astype(float)))


@click.command()
@click.option(
    "--full", is_flag=True, help="Use 252 vowels and 100 rhymes instead of 36 and 6: 30 minutes on one core."
)
@click.option("--model", default="small")
@click.option(
    "--data", "data_directory", type=click.Path(exists=True, path_type=Path), default=DATA_DIRECTORY
)
def main(full: bool, model: str, data_directory: Path) -> None:
    data_directory = data_directory.resolve()
    print_hillenbrand_results(evaluate_hillenbrand(data_directory / "hillenbrand", 7 if full else 1, model))
    run_rhyme_test(data_directory / "rhyme_test", 100 if full else 6, model)


if __name__ == "__main__":
    main()
