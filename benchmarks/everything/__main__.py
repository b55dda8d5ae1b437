"""`python -m benchmarks.everything [PREFIX...]` prints the tables of docs/benchmarks.md. It needs Linux.

Each command runs in a new process, once in a directory of small inputs and once in a directory of large ones.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from urllib.request import urlopen

import click

from babblelab.app.cli import main as root_command
from benchmarks.everything.inputs import INPUT_WRITERS, ensure_input
from benchmarks.everything.probe import read_cpu_time_s, read_peak_memory_mb
from benchmarks.everything.rows import BENCHMARKS, LISTENER_SIZES, SLOW_CASES, CommandBenchmark
from tests.app.harness.clients import PASSWORD


def run_module(arguments: list[str], directory: Path, data_directory: str = "home") -> tuple[float, str]:
    """Run a Python module in a new process, and return its CPU seconds and its last line of output."""
    start_s = read_cpu_time_s()
    process = subprocess.run(
        [sys.executable, "-m", *arguments],
        input=f"{PASSWORD}\n" * 2,
        capture_output=True,
        text=True,
        cwd=directory,
        env=os.environ | {"BABBLELAB_HOME": data_directory},
        start_new_session=True,  # without a controlling terminal, password prompts read standard input
    )
    if process.returncode:
        raise click.ClickException((process.stderr or process.stdout).strip().splitlines()[-1])
    return read_cpu_time_s() - start_s, process.stdout.splitlines()[-1]


@contextmanager
def run_server(directory: Path) -> Iterator[tuple[str, int]]:
    """Start the service, and yield its URL and process ID once it has served one request."""
    with subprocess.Popen(
        [sys.executable, "-m", "babblelab.app", "serve", "--port", "0"],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        env=os.environ | {"BABBLELAB_HOME": str(ensure_input(directory / "home"))},
    ) as server:
        try:
            admin_url = next(line for line in server.stdout or () if line.startswith("Researcher:")).split()[
                1
            ]
            url = admin_url.removesuffix("/admin")
            urlopen(f"{url}/healthz", timeout=60).close()
            yield url, server.pid
        finally:
            server.terminate()


def measure_command(benchmark: CommandBenchmark, directory: Path) -> str:
    """Run `benchmark` on the inputs in `directory`, and return its three table cells."""
    for previous_output in directory.glob("out*"):
        if previous_output.is_dir():
            shutil.rmtree(previous_output)
        else:
            previous_output.unlink()
    input_names = INPUT_WRITERS.keys() & benchmark.arguments.split()
    if benchmark.command.startswith(("study", "admin")):
        input_names.add("home")
    for name in input_names:
        ensure_input(directory / name)
    with run_server(directory) if "{url}" in benchmark.arguments else nullcontext(("", 0)) as (url, _):
        arguments = benchmark.arguments.format(n=10 if directory.name == "large" else 1, url=url)
        total_s, last_line = run_module(
            [
                "benchmarks.everything.probe",
                benchmark.function,
                *benchmark.command.split(),
                *arguments.split(),
            ],
            directory,
            "restored" if benchmark.command == "admin restore" else "home",
        )
    function_s, memory_mb = map(float, last_line.split())
    return f"{total_s:.1f} | {function_s:.2f} | {memory_mb:,.0f}"


def print_command_table(
    benchmarks: list[CommandBenchmark], directories: list[Path], include_slow: bool
) -> bool:
    """Run `benchmarks`, print a row for each, and return whether all succeeded."""
    print("| Command | Function | Small | s | Function, s | MB | Large | s | Function, s | MB |")
    print("|---" * 10 + "|")
    all_succeeded = True
    for benchmark in benchmarks:
        cells = [f"`{benchmark.command}`", f"`{benchmark.function.partition(':')[2]}`"]
        for size, directory in zip((benchmark.small_size, benchmark.large_size), directories, strict=True):
            should_run = size and (include_slow or (benchmark.command, directory.name) not in SLOW_CASES)
            try:
                cells += [size, measure_command(benchmark, directory) if should_run else " | | "]
            except click.ClickException as error:
                cells += [size, f"failed: {error} | | "]
                all_succeeded = False
        print(f"| {' | '.join(cells)} |", flush=True)
    return all_succeeded


def print_page_table(directories: list[Path]) -> None:
    """Print the time of each route, and the cost of starting the server."""
    outputs = (
        run_module(["benchmarks.everything.service", str(ensure_input(directory / "home"))], directory)[1]
        for directory in directories
    )
    (small_times_ms, small_memory_mb), (large_times_ms, large_memory_mb) = map(json.loads, outputs)
    print(f"| Request | {LISTENER_SIZES[0]}, ms | {LISTENER_SIZES[1]}, ms |\n|---|---|---|")
    for route in small_times_ms:
        print(f"| `{route}` | {small_times_ms[route]:.1f} | {large_times_ms[route]:.1f} |")
    print(f"| Peak memory of the serving process | {small_memory_mb:.0f} MB | {large_memory_mb:.0f} MB |")
    cells = []
    for directory in directories:
        start_s = read_cpu_time_s()
        with run_server(directory) as (_, pid):
            memory_mb = read_peak_memory_mb(pid)
        cells.append(f"{read_cpu_time_s() - start_s:.1f} s, {memory_mb:.0f} MB")
    print(f"| `serve`: start-up, one request and shutdown | {' | '.join(cells)} |\n", flush=True)


def iterate_command_paths(command: click.Command = root_command, *path: str) -> Iterator[tuple[str, ...]]:
    """Yield the arguments that select each command and each command group."""
    yield path
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from iterate_command_paths(command.get_command(context, name), *path, name)


def print_slowest_help(directory: Path) -> None:
    """Time `--help` for every command, and print the slowest."""
    timings = [
        (run_module(["babblelab.app", *path, "--help"], directory)[0], path)
        for path in iterate_command_paths()
    ]
    max_time_s, path = max(timings)
    command = " ".join(("babblelab", *path))
    print(f"Slowest of {len(timings)} help pages: `{command} --help`, {max_time_s:.2f} s.\n")


@click.command()
@click.argument("prefixes", metavar="[PREFIX]...", nargs=-1)
def main(prefixes: tuple[str, ...]) -> None:
    """Time everything, or only the rows that start with a PREFIX: learn, "study export", pages, help..."""
    benchmarks = [benchmark for benchmark in BENCHMARKS if benchmark.command.startswith(prefixes or "")]
    if prefixes and not benchmarks and not {"help", "pages"} & {*prefixes}:
        raise click.UsageError(f"No row starts with {prefixes[0]!r}.")
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ.pop("BABBLELAB_DATABASE_URL", None)
        os.environ.update(
            OMP_NUM_THREADS="1",
            BABBLELAB_CACHE=temporary_directory,
            PYTHONPATH=str(Path(__file__).parents[2]),
        )
        directories = [Path(temporary_directory, size) for size in ("small", "large")]
        for directory in directories:
            directory.mkdir()
        if not prefixes or "help" in prefixes:
            print_slowest_help(directories[0])
        if not prefixes or "pages" in prefixes:
            print_page_table(directories)
        all_succeeded = not benchmarks or print_command_table(benchmarks, directories, bool(prefixes))
    print(f"\nTotal CPU time: {read_cpu_time_s() / 60:.1f} minutes.")
    sys.exit(not all_succeeded)


if __name__ == "__main__":
    main()
