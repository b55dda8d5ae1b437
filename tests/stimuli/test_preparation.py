import numpy as np
import pytest
from click.testing import CliRunner
from praatio import textgrid

from babblelab.app.cli import main
from babblelab.stimuli.audio import Audio, read_audio, write_audio
from babblelab.stimuli.checking import check
from babblelab.stimuli.levels import measure_active_rms, measure_peak, to_decibels
from babblelab.stimuli.preparation.prepare import prepare
from babblelab.stimuli.preparation.settings import Preparation
from babblelab.stimuli.sets import create_set_directory, read_set, write_manifest
from tests.stimuli.sounds import make_vowel, write_recordings


def run_command(*arguments):
    return CliRunner().invoke(main, ["stimuli", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def words(tmp_path):
    return write_recordings(
        tmp_path / "words", bad=make_vowel(100, 0.8), bed=make_vowel(150, 0.05, rate_hz=22050)
    )


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def prepare_set(words, out, *options):
    result = run_command("prepare", words, "--out", out, *options)
    assert result.exit_code == 0, result.output
    return [(stimulus, read_audio(stimulus.path)) for stimulus in read_set(out)]


def test_check_valid_set_reports_no_findings(words):
    result = run_command("check", words)
    assert (result.exit_code, result.output[:35]) == (0, "Stimuli: 2. Errors: 0. Warnings: 0.")


def test_check_faulty_files_reports_each_kind(words):
    clipped = np.clip(make_vowel(peak=3).samples, -1, 1)
    write_recordings(
        words,
        bid=make_vowel(peak=0),
        bud=Audio(clipped, 16000),
        dad=make_vowel(100, 0.4),
        did=make_vowel(170, 0.002),
    )
    write_recordings(words, dead=Audio(clipped[1:] / 2, 16000), gid=make_vowel(130), 猫=make_vowel(140))
    (words / "god.wav").write_text("no sound")
    assert {(finding.path.stem, finding.kind) for finding in check([words]).findings} == {
        ("bid", "silence"),
        ("bud", "clipping"),
        ("dead", "clipping"),
        ("dad", "duplicate"),
        ("did", "quiet"),
        ("gid", "guessed word"),
        ("猫", "unknown word"),
        ("god", "unreadable"),
    }
    assert run_command("check", words).exit_code == 1


def test_check_with_lexicon_warns_only_of_unlisted_file(words, tmp_path):
    write_manifest(words, [{"file": "bad.wav", "text": "gid"}])
    (tmp_path / "mine.txt").write_text("gid G IH1 D")
    result = run_command("check", words, "--lexicon", tmp_path / "mine.txt")
    assert (result.exit_code, result.output.count("warning:")) == (0, 1)
    assert "bed.wav: warning: unlisted" in result.output


def test_check_identical_texts_warns(tmp_path):
    (finding,) = check([write_recordings(tmp_path, bad_1=make_vowel(100), bad_2=make_vowel(150))]).findings
    assert (finding.kind, finding.is_error) == ("one text", False)


def test_check_natural_recordings_reports_no_findings(shared_data):
    assert check(sorted((shared_data / "natural_words").iterdir())).findings == []


def test_prepare_by_default_trims_resamples_and_equalises(words, out):
    write_manifest(words, [{"file": f"{word}.wav", "text": word, "Age": 3} for word in ("bad", "bed")])
    results = prepare_set(words, out)
    assert [(stimulus.file, stimulus.condition, stimulus.extra["Age"]) for stimulus, _ in results] == [
        (file, "words", "3") for file in ("bad.wav", "bed.wav")
    ]
    for _, audio in results:
        assert (audio.rate_hz, audio.duration_s) == (22050, pytest.approx(0.4, abs=0.015))
        assert to_decibels(measure_active_rms(audio)) == pytest.approx(-26, abs=0.2)


def test_prepare_with_steps_disabled_keeps_samples(words, out):
    (_, audio), _ = prepare_set(
        words, out, "--no-trim", "--no-equalise", "--rate", 16000, "--condition", "raw"
    )
    assert {stimulus.condition for stimulus in read_set(out)} == {"raw"}
    assert np.array_equal(audio.samples, read_audio(words / "bad.wav").samples)


@pytest.mark.parametrize("noise", ["speech", "white", "pink", "babble.flac"])
def test_prepare_with_attenuation_keeps_snrs_exact(words, out, tmp_path, monkeypatch, noise):
    monkeypatch.chdir(tmp_path)
    write_audio("babble.flac", make_vowel(233, silence_s=0, rate_hz=8000))
    results = prepare_set(words, out, "--snr", "quiet,-25", "--snr", "10", "--noise", noise)
    assert [stimulus.condition for stimulus, _ in results] == [
        "words_quiet",
        "words_snr-25",
        "words_snr+10",
    ] * 2
    assert max(measure_peak(audio) for _, audio in results) == pytest.approx(0.95, abs=0.001)
    (_, clean), *mixtures = results[3:]
    margin = round(0.3 * clean.rate_hz)
    for stimulus, audio in mixtures:
        noise_rms = (audio.samples - clean.samples)[margin:-margin].std()
        assert to_decibels(measure_active_rms(clean) / noise_rms) == pytest.approx(
            float(stimulus.extra["snr_db"]), abs=0.15
        )


def test_prepare_speech_shaped_noise_matches_spectrum_and_seed(words, tmp_path):
    first, repeated, reseeded = (
        prepare_set(words, tmp_path / name, "--snr", -30, "--seed", seed)[0][1]
        for name, seed in ("a1", "b1", "c2")
    )
    power = np.abs(np.fft.rfft(first.samples, first.rate_hz)) ** 2
    assert power[2000:].sum() < 0.01 * power[:2000].sum()
    assert np.array_equal(first.samples, repeated.samples)
    assert not np.array_equal(first.samples, reseeded.samples)


def test_prepare_with_command_line_values_parses_them(words, out):
    stimuli = prepare(str(words), str(out), Preparation(snrs_db="-5,quiet"))
    assert [stimulus.extra["snr_db"] for stimulus in stimuli] == ["-5", "inf"] * 2
    assert check(str(words)).stimulus_count == 2


def test_prepare_several_sets_prefixes_file_names(words, out, tmp_path):
    child_set = write_recordings(tmp_path / "child", bad=make_vowel(300))
    assert [stimulus.file for stimulus, _ in prepare_set(words, out, child_set)] == [
        "words_bad.wav",
        "words_bed.wav",
        "child_bad.wav",
    ]


@pytest.fixture
def annotated_set(tmp_path):
    directory = write_recordings(tmp_path / "session", take=make_vowel(silence_s=0))
    grid = textgrid.Textgrid()
    intervals = [(0, 0.1, "bad"), (0.1, 0.15, "sil"), (0.15, 0.2, "../Bed"), (0.2, 0.3, "bad")]
    grid.addTier(textgrid.IntervalTier("phones", [(0.1, 0.2, "1"), (0.2, 0.25, "2")], 0, 0.3))
    grid.addTier(textgrid.IntervalTier("Words", intervals, 0, 0.3))
    grid.save(str(directory / "take.TextGrid"), "long_textgrid", True)
    return directory


def test_prepare_textgrid_split_writes_each_interval(annotated_set, out):
    results = [
        (stimulus.file, stimulus.text, audio.duration_s)
        for stimulus, audio in prepare_set(annotated_set, out, "--textgrid", "split")
    ]
    assert results == [("bad.wav", "bad", 0.1), ("Bed.wav", "../Bed", 0.05), ("bad_2.wav", "bad", 0.1)]


def test_prepare_textgrid_crop_keeps_labelled_span(annotated_set, out):
    ((stimulus, audio),) = prepare_set(annotated_set, out, "--textgrid", "crop", "--tier", "phones")
    assert (stimulus.text, audio.duration_s) == ("take", 0.15)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--textgrid", "split", "--tier", "notes"], "It has: 'phones', 'Words'"),
        (["--textgrid", "crop", "--label", "god"], "no interval labelled 'god'"),
        (["--tier", "words"], "needs --textgrid"),
        (["--rate", 16], "between 4000 and 192000 Hz"),
        (["--snr", "nan"], "An SNR must be"),
        (["--noise", "white"], "needs at least one SNR"),
        (["--snr", 0, "--noise", "purple"], "neither an audio file"),
    ],
)
def test_prepare_invalid_setting_writes_nothing(annotated_set, out, options, message):
    result = run_command("prepare", annotated_set, "--out", out, *options)
    assert (result.exit_code, out.exists()) == (1, False)
    assert message in result.output


def test_prepare_invalid_recording_names_it(words, out):
    assert "has no bad.TextGrid" in run_command("prepare", words, "--out", out, "--textgrid", "crop").output
    (words / "bad.TextGrid").write_text("junk")
    assert (
        "bad.TextGrid cannot be read"
        in run_command("prepare", words, "--out", out, "--textgrid", "crop").output
    )
    assert (
        "'bid' is silent"
        in run_command("prepare", write_recordings(words, bid=make_vowel(peak=0)), "--out", out).output
    )


def test_commands_with_nonempty_output_directory_change_nothing(words):
    before = {path: path.read_bytes() for path in words.iterdir()}
    for command in ("prepare", words), ("reference", "bad"):
        assert "holds other work" in run_command(*command, "--out", words).output
    assert {path: path.read_bytes() for path in words.iterdir()} == before


def test_create_set_directory_interrupted_leaves_nothing(out):
    with pytest.raises(KeyboardInterrupt), create_set_directory(out) as directory:
        (directory / "half.wav").touch()
        raise KeyboardInterrupt
    assert not out.exists()


def test_check_abbreviation_without_phones_warns(words):
    rows = [
        {"file": "bad.wav", "text": "aba", "phones": ""},
        {"file": "bed.wav", "text": "ama", "phones": "AA1 M AA0"},
    ]
    write_manifest(words, rows)
    (finding,) = check([words]).findings
    assert (finding.kind, finding.is_error) == ("abbreviation", False)
    assert "EY2 B IY2 EY1" in finding.message
