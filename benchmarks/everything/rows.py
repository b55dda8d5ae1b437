"""The commands that are timed, each with the Python function that it calls.

An argument that names an input of `inputs.py` is created on demand, at the small or the large size.
"""

from typing import NamedTuple


class CommandBenchmark(NamedTuple):
    """One row of the table of commands. The sizes are the descriptions of its inputs."""

    command: str
    arguments: str  # {n} is 1 at the small size and 10 at the large; {url} is a running server
    function: str  # "module:function", relative to `babblelab`
    small_size: str
    large_size: str = ""  # ten times a typical input; empty if the command runs only at the small size


TOKEN_SIZES = ("1 token", "40 tokens")
CLIP_SIZES = ("1 clip", "40 clips")
FILE_SIZES = ("1 file", "2,040 files")
SET_SIZES = ("4 tokens", "40 tokens")
RESPONSE_SIZES = ("100 responses", "122,400 responses")
LISTENER_SIZES = ("2 listeners", "600 listeners")
DURATIONS = ("0.6 s", "25 s")

WORD_ARGUMENTS = "--words-file words.txt --tokens {n} --out out"
INVERT = "learner.inversion.inverting:invert"
RECOGNISE = "evaluation.listening.recognise:recognise"
RECIPES = "learner.training.recipes"
CAMPAIGN = "app.campaigns.run:campaign"

# Each takes over a minute, so it runs only when its row is selected by a prefix.
SLOW_CASES = {("demo", "small"), ("speak", "large")}

# The `study` and `admin` commands modify one data directory, so their order matters.
BENCHMARKS = [
    CommandBenchmark("demo", "out --no-serve", "app.demo:demo", "4 words, in full"),
    CommandBenchmark(
        "learn --trials 16 --no-pictures",
        f"{WORD_ARGUMENTS} --jobs 1",
        "learner.learning:learn",
        *TOKEN_SIZES,
    ),
    CommandBenchmark(
        "speak", f"{WORD_ARGUMENTS} --from learned --jobs 1", "learner.speaking:speak", *TOKEN_SIZES
    ),
    CommandBenchmark("render", "gesture.json --out out.wav", "learner.rendering:render", "0.6 s", "6 s"),
    CommandBenchmark("campaign --no-report", "one.toml --out out", CAMPAIGN, "1 token of 16 trials"),
    CommandBenchmark("campaign --dry-run", "ages.toml --out out", CAMPAIGN, "2 tokens", "5,200 tokens"),
    CommandBenchmark("draw", "learned --out out", "learner.pictures.drawing:draw", *SET_SIZES),
    CommandBenchmark("export", "learned --out out", "learner.exports.exporting:export", *SET_SIZES),
    CommandBenchmark("excerpt", "window --from speech --out out", "learner.excerpts:excerpt", *CLIP_SIZES),
    CommandBenchmark("invert --steps 8", "speech.wav --out out", INVERT, *DURATIONS),
    CommandBenchmark("invert --steps 8 --tract muscles", "speech.wav --out out", INVERT, DURATIONS[0]),
    CommandBenchmark("invert --steps 8 --tract mri", "speech.wav --out out", INVERT, DURATIONS[0]),
    CommandBenchmark(
        "train recogniser --steps 20",
        "corpus --members 1 --clips 4 --jobs 1 --out out",
        f"{RECIPES}:train_recogniser",
        "20 clips, 1 member",
    ),
    CommandBenchmark(
        "train tract --steps 20", "--shapes 100 --jobs 1 --out out", f"{RECIPES}:train_tract", "100 shapes"
    ),
    CommandBenchmark(
        "train repertoire --rounds 1",
        "--syllables 1 --out out",
        "learner.training.babbling:train_repertoire",
        "1 syllable",
    ),
    CommandBenchmark(
        "train mri --steps 20", "scans --out out", "learner.inversion.mri.training:train_mri", "120 frames"
    ),
    CommandBenchmark("stimuli check", "noises", "stimuli.checking:check", *FILE_SIZES),
    CommandBenchmark(
        "stimuli prepare", "noises --out out", "stimuli.preparation.prepare:prepare", *FILE_SIZES
    ),
    CommandBenchmark("stimuli reference", WORD_ARGUMENTS, "stimuli.reference:reference", *TOKEN_SIZES),
    CommandBenchmark("recognise --model tiny", "speech --no-cache --out out.csv", RECOGNISE, *CLIP_SIZES),
    CommandBenchmark(
        "score", "responses.csv --out out.csv", "evaluation.scoring.run:score_with_review", *RESPONSE_SIZES
    ),
    CommandBenchmark("report", "responses.csv --out out", "evaluation.reporting:report", *RESPONSE_SIZES),
    CommandBenchmark("study create", "study.toml", "app.studies.create:create_study", *FILE_SIZES),
    CommandBenchmark("study list", "", "app.research.overview:list_studies", *LISTENER_SIZES),
    CommandBenchmark("study status", "xu", "app.research.overview:study_status", *LISTENER_SIZES),
    CommandBenchmark("study listeners", "xu", "app.research.review:list_listeners", *LISTENER_SIZES),
    CommandBenchmark(
        "study export", "xu --out out.csv", "app.research.exports:export_responses", *LISTENER_SIZES
    ),
    CommandBenchmark("study report", "xu --out out", "app.research.report:make_report", *LISTENER_SIZES),
    CommandBenchmark(
        "study rehearse",
        "xu --listeners {n} --url {url}",
        "app.rehearsal.rehearse:rehearse",
        "1 listener",
        "10 listeners",
    ),
    CommandBenchmark("study preview", "xu", "app.tickets:ticket_path", LISTENER_SIZES[0]),
    *(
        CommandBenchmark(f"study {verb}", "xu", "app.research.lifecycle:set_state", LISTENER_SIZES[0])
        for verb in ("pause", "close", "open")
    ),
    CommandBenchmark(
        "study recording", "xu P1 --out out.wav", "app.research.review:recording_of", LISTENER_SIZES[0]
    ),
    CommandBenchmark(
        "study exclude", "xu P1 --reason accent", "app.research.review:exclude", *LISTENER_SIZES
    ),
    CommandBenchmark("study keep", "xu P1", "app.research.review:keep", *LISTENER_SIZES),
    CommandBenchmark("study forget", "xu P1 --yes", "app.research.review:forget_person", *LISTENER_SIZES),
    CommandBenchmark("admin add", "other", "app.research.accounts:add_account", "1 account"),
    CommandBenchmark("admin password", "lab", "app.research.accounts:set_password", "1 account"),
    CommandBenchmark("admin list", "", "app.research.accounts:list_accounts", "1 account"),
    CommandBenchmark("admin remove", "lab", "app.research.accounts:remove_account", "1 account"),
    CommandBenchmark("admin backup", "out.tar", "app.store.backup:back_up", *LISTENER_SIZES),
    CommandBenchmark("admin restore", "backup.tar", "app.store.backup:restore", *LISTENER_SIZES),
    CommandBenchmark(
        "study delete", "xu --with-data", "app.research.lifecycle:delete_study", *LISTENER_SIZES
    ),
]
