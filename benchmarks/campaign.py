"""The throughput of two Dask workers relative to one: `python -m benchmarks.campaign`, on two idle cores.

Both runs create the same tokens, timed from sending the models to writing the last file. Worker start-up,
which happens once per campaign, is timed separately. The target is a speed-up of 1.8.
"""

import pickle
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import click

from babblelab.app.campaigns.cluster import connect_to_cluster, run_batches_on_cluster
from babblelab.app.campaigns.worker import get_package_versions, run_token_task
from babblelab.learner.learned_sets import open_learned_set
from babblelab.learner.learning import prepare_learning_batch
from babblelab.learner.settings import Settings


class CampaignTiming(NamedTuple):
    startup_s: float  # starting the workers, and loading the learner in each
    learning_s: float


def time_campaign(directory: Path, process_count: int, token_count: int, trial_count: int) -> CampaignTiming:
    """Learn `token_count` tokens of one word into `directory`, on `process_count` local Dask workers."""
    warmup_batch = prepare_learning_batch(["bad"], directory, Settings(trials=32, start="neutral"))
    settings = Settings(trials=trial_count, start="neutral")
    batch = prepare_learning_batch(["bad"], directory, settings, token_count=token_count)
    start_time_s = time.perf_counter()
    with connect_to_cluster(None, process_count) as client, open_learned_set(batch) as writer:
        warmup_arguments = map(pickle.dumps, (warmup_batch.create_token, warmup_batch.tasks[0]))
        client.run_trials(run_token_task, *warmup_arguments, get_package_versions())
        ready_time_s = time.perf_counter()
        run_batches_on_cluster(client, [(batch, writer)])
        return CampaignTiming(ready_time_s - start_time_s, time.perf_counter() - ready_time_s)


@click.command(context_settings={"show_default": True})
@click.option("--tokens", default=8, help="The number of tokens. Use an even number.")
@click.option("--trials", default=300, help="Trials per token.")
def main(tokens: int, trials: int) -> None:
    """Time the same tokens on one local worker and on two."""
    timings, wav_contents = {}, {}
    with tempfile.TemporaryDirectory() as temporary_directory:
        for process_count in (1, 2):
            directory = Path(temporary_directory, str(process_count))
            timings[process_count] = time_campaign(directory, process_count, tokens, trials)
            wav_contents[process_count] = [path.read_bytes() for path in sorted(directory.glob("*.wav"))]
    print(f"{'Workers':>7}{'Start-up (s)':>14}{'Learning (s)':>14}{'Tokens/min':>12}{'Speed-up':>10}")
    for process_count, (startup_s, learning_s) in timings.items():
        tokens_per_minute, speedup = 60 * tokens / learning_s, timings[1].learning_s / learning_s
        print(
            f"{process_count:>7}{startup_s:>14.1f}{learning_s:>14.1f}{tokens_per_minute:>12.1f}{speedup:>10.2f}"
        )
    identical_count = sum(first == second for first, second in zip(*wav_contents.values(), strict=True))
    print(f"Identical audio: {identical_count} of {tokens} tokens")


if __name__ == "__main__":
    main()
