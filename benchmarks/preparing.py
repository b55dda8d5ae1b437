"""`stimuli check` and `prepare` against SoX and SciPy: `python -m benchmarks.preparing [SET]`."""

import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from babblelab.stimuli.audio import Audio, write_audio
from babblelab.stimuli.sets import read_set

DEFAULT_SET = Path(__file__).parents[2] / "shared" / "data" / "hillenbrand"
BABBLELAB = [sys.executable, "-m", "babblelab.app", "stimuli"]
RATE_HZ = 16_000  # the SciPy script assumes that the set has this rate
SOX_TRIM = ["silence", "1", "0.01", "-45d", "reverse"]
# What a researcher would write. It takes the job, the impulse response, the output directory and the files.
SCIPY_SCRIPT = """
import sys, numpy as np, soundfile
from pathlib import Path
from scipy import signal
job, response_path, out, *paths = sys.argv[1:]
rng, (response, rate) = np.random.default_rng(0), soundfile.read(response_path)
clips = [soundfile.read(path)[0] for path in paths]
def design(hz, kind, order=2):
    return signal.butter(order, hz, kind, fs=rate, output="sos")
def vocode(x, bands):
    total = 0
    for band in bands:
        analysis = signal.sosfiltfilt(band, x)
        envelope = signal.sosfiltfilt(smoothing, np.maximum(analysis, 0))
        synthesis = signal.sosfiltfilt(band, envelope * rng.uniform(-1, 1, len(x)))
        total = total + synthesis * analysis.std() / synthesis.std()
    return total
def add_babble(x, snr_db):
    x = np.pad(x, int(0.3 * rate))
    streams = (np.concatenate([clips[i] for i in rng.integers(len(clips), size=4)]) for _ in range(8))
    babble = sum(np.resize(stream / stream.std(), len(x)) for stream in streams)
    return x + babble * x.std() / babble.std() * 10 ** (-snr_db / 20)
smoothing = design(160, "low")
edges = [np.geomspace(245.6, 8144, count + 1) - 145.6 for count in (4, 8, 16)]
process, values = {
    "low-pass": (lambda x, sos: signal.sosfiltfilt(sos, x), [design(hz, "low", 8) for hz in (500, 1e3, 2e3)]),
    "vocoder": (vocode, [[design(band, "band") for band in zip(hz, hz[1:])] for hz in edges]),
    "reverb": (signal.fftconvolve, [response]),
    "babble": (add_babble, [-5, 0, 5]),
}[job]
for path, x in zip(paths, clips):
    for index, value in enumerate(values):
        y = process(x, value)
        soundfile.write(f"{out}/{Path(path).stem}_{index}.wav", y * 0.05 / y.std(), rate)
"""


def measure_cpu_time_s(commands: Iterable[list[str | Path]]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    for command in commands:
        if (
            result := subprocess.run(command, capture_output=True, text=True)
        ).returncode and not result.stdout:
            sys.exit(result.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def list_jobs(directory: Path, output_directory: Path) -> list[tuple[list[str], str, list[list[str | Path]]]]:
    """Return each job's arguments, and its baseline's name and commands."""
    paths = [stimulus.path for stimulus in read_set(directory)]
    response_path, output_path = output_directory / "room.wav", output_directory / "output.wav"
    decay = np.random.default_rng(0).normal(0, 0.2, RATE_HZ) * np.geomspace(1, 0.001, RATE_HZ)
    write_audio(response_path, Audio(decay.astype(np.float32), RATE_HZ))

    def run_sox(*effects: str) -> list[list[str | Path]]:
        return [["sox", path, output_path, *effects] for path in paths]

    def run_scipy(job: str) -> list[list[str | Path]]:
        return [[sys.executable, "-c", SCIPY_SCRIPT, job, response_path, output_directory, *paths]]

    def run_sox_codec(suffix: str) -> list[list[str | Path]]:
        coded_path = output_path.with_suffix(suffix)
        encode: list[list[str | Path]] = [
            ["sox", path, "-r", "8000", coded_path, "sinc", "300-3400"] for path in paths
        ]
        return encode + [["sox", coded_path, "-r", str(RATE_HZ), "-b", "16", output_path]] * len(paths)

    low_pass = ["prepare", "--low-pass", "500,1000,2000"]
    return [
        (["check"], "SoX", [["sox", path, "-n", "stats"] for path in paths]),
        (["prepare", "--rate", "22050"], "SoX", run_sox(*SOX_TRIM, *SOX_TRIM, "rate", "22050", "norm", "-3")),
        (low_pass, "SoX", [line for hz in (500, 1000, 2000) for line in run_sox("sinc", f"-{hz}", "norm")]),
        (low_pass, "SciPy", run_scipy("low-pass")),
        (["prepare", "--codec", "g711-alaw,gsm"], "SoX", run_sox_codec(".al") + run_sox_codec(".gsm")),
        (["prepare", "--vocoder", "4,8,16"], "SciPy", run_scipy("vocoder")),
        (["prepare", "--reverb", str(response_path)], "SciPy", run_scipy("reverb")),
        (["prepare", "--noise", "babble", "--snr", "-5,0,5"], "SciPy", run_scipy("babble")),
    ]


def main(directory: Path) -> None:
    if not shutil.which("sox"):
        sys.exit("The baseline needs SoX.")
    print(
        f"{len(read_set(directory)):,} files\n\n| Job | babblelab | Baseline | Speed-up |\n|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as name:
        for index, (arguments, baseline, commands) in enumerate(list_jobs(directory, Path(name))):
            output = ["--out", f"{name}/set{index}"] if arguments[0] == "prepare" else []
            babblelab_s = measure_cpu_time_s([[*BABBLELAB, *arguments, directory, *output]])
            baseline_s = measure_cpu_time_s(commands)
            speed_up = baseline_s / babblelab_s
            job = " ".join(arguments).replace(f"{name}/", "")
            print(
                f"| `{job}` | {babblelab_s:.1f} s | {baseline}: {baseline_s:.1f} s | {speed_up:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else DEFAULT_SET)
