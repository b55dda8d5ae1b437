import parselmouth
import pytest
from parselmouth.praat import call

from babblelab.stimuli.errors import InputError
from babblelab.stimuli.preparation.prepare import prepare
from babblelab.stimuli.preparation.settings import Preparation
from babblelab.stimuli.textgrids import read_intervals, read_tiers
from tests.stimuli.sounds import make_vowel, write_recordings


def format_textgrid(intervals):
    """Return Praat's short text format, with one tier."""
    end_s = intervals[-1][1]
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", 0, end_s, "<exists>", 1]
    lines += ['"IntervalTier"', '"words"', 0, end_s, len(intervals)]
    lines += [line for start_s, stop_s, label in intervals for line in (start_s, stop_s, f'"{label}"')]
    return "".join(f"{line}\n" for line in lines)


def read_labels(directory, labels, selected_labels=()):
    intervals = [(index, index + 1, label) for index, label in enumerate(labels)]
    (directory / "a.TextGrid").write_text(format_textgrid(intervals), encoding="utf-8")
    return [interval.label for interval in read_intervals(directory / "a.wav", labels=selected_labels)]


@pytest.mark.parametrize("kind", ["text", "short text", "chronological text", "binary"])
@pytest.mark.parametrize("label", ['say "no"', "naïve\n2\tlines", "ʃip"])
def test_read_tiers_each_praat_format_returns_intervals(tmp_path, kind, label):
    grid = call("Create TextGrid", 0, 1, "words bell words", "bell")
    call(grid, "Insert boundary", 1, 6.25e-05)
    call(grid, "Set interval text", 1, 2, label)
    call(grid, "Insert point", 2, 0.5, "H*")
    call(grid, f"Save as {kind} file", str(tmp_path / "é.TextGrid"))
    assert read_tiers(tmp_path / "é.TextGrid") == {"words": [(6.25e-05, 1, label)], "words_2": []}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_read_tiers_any_encoding_with_overlap_returns_intervals(tmp_path, encoding, newline):
    intervals = [(0, 0.5000001, "naïve"), (0.5, 1, "won't" if encoding == "latin-1" else "won\u2019t")]
    (tmp_path / "a.TextGrid").write_text(format_textgrid(intervals), encoding, newline=newline)
    assert read_tiers(tmp_path / "a.TextGrid") == {"words": intervals}


def test_read_tiers_invalid_file_names_it(tmp_path):
    path, text = tmp_path / "a.TextGrid", format_textgrid([(0, 1, "bad"), (1, 2, "bed")])
    parselmouth.Sound([0.0, 0.1]).save_as_text_file(str(path))
    for content in path.read_text(), "", text[:-8], text.replace("<exists>", "<absent>"):
        path.write_text(content)
        with pytest.raises(InputError, match=r"a\.TextGrid"):
            read_intervals(tmp_path / "a.wav")


def test_read_intervals_markers_are_skipped_and_reported(tmp_path, caplog):
    markers = ["<unk>", "{NS}", "[noise]", "spn", "SIL", "(laughs)", "++um++", "<SIL> {BR}", "?", "((  ))"]
    assert read_labels(tmp_path, ["noise", *markers, "spa", "caf\\e'"]) == ["noise", "spa", "café"]
    assert "'<unk>', '{NS}'" in caplog.text


def test_read_intervals_marker_inside_sentence_is_not_text(tmp_path):
    labels = ["{BR} the cat [door slams] sat", "the <unk> sat"]
    assert read_labels(tmp_path, labels) == ["the cat sat"]


def test_read_intervals_explicit_label_keeps_marker(tmp_path):
    assert read_labels(tmp_path, ["[ba]", "da"], ["[ba]"]) == ["[ba]"]


def test_prepare_split_with_coded_name_takes_texts_from_textgrid(tmp_path):
    directory = write_recordings(tmp_path / "raw", P01_session2=make_vowel())
    intervals = [(0, 0.25, "<unk>"), (0.25, 0.5, "bad")]
    (directory / "P01_session2.TextGrid").write_text(format_textgrid(intervals))
    stimuli = prepare(directory, tmp_path / "out", Preparation(textgrid="split"))
    assert [stimulus.text for stimulus in stimuli] == ["bad"]
