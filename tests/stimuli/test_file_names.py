import re
import shlex

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from babblelab.app.cli import main
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.file_names import NamePattern
from babblelab.stimuli.sets import create_manifest, read_set
from tests.stimuli.sounds import make_vowel, write_recordings


def create_recordings(directory, stems):
    for stem in stems.split("|"):
        (directory / stem).parent.mkdir(parents=True, exist_ok=True)
        (directory / f"{stem}.wav").touch()


def run_command(*arguments):
    return CliRunner().invoke(main, ["stimuli", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize(
    "stems",
    [
        "01_bad|02_bed",
        "P01_pre_bad|P01_post_bed",
        "bad_s1_2|bed_s1_2",
        "bad_65dB|bed_65dB",
        "1bad|2bed",
        "m45aw|w25iy",
        "s01|s02",
        "stim_1|stim_2",
        "Track 01|Track 02",
        "001|002",
        "1|2|3",
        "anna_bad|anna_bed",
        "bad-slow|bad-fast|bed-slow|bed-fast",
        "f_bad|m_bed",
        "bad.norm|bed.norm",
        "bad - Copy",
    ],
)
def test_read_set_coded_names_raises_unless_text_is_optional(tmp_path, stems):
    create_recordings(tmp_path, stems)
    with pytest.raises(InputError, match=r"seems to hold codes.*stimuli manifest .* --pattern .*\{text\}"):
        read_set(tmp_path)
    assert {stimulus.text for stimulus in read_set(tmp_path, needs_text=False)} == {""}


@pytest.mark.parametrize(
    ("stems", "expected"),
    [
        ("bad|bad-2|bad2|Bad (2)|bad_02", {"bad"}),
        ("ice_cream_1|ice_cream_2|hot_dog_1", {"ice cream", "hot dog"}),
        ("the_cat|the_dog", {"the cat", "the dog"}),
        ("say_bad_again|say_bed_again", {"say bad again", "say bed again"}),
        ("word_1|sound_1|bird_1", {"word", "sound", "bird"}),
        ("x-ray|don't|b_1|Mr. Li", {"x-ray", "don't", "b", "mr. li"}),
    ],
)
def test_read_set_plain_names_returns_texts(tmp_path, stems, expected):
    create_recordings(tmp_path, stems)
    assert {stimulus.text for stimulus in read_set(tmp_path)} == expected


@pytest.mark.parametrize(
    "stems",
    [
        "01_bad|02_bed",
        "P01_pre_bad|P02_pre_bed",
        "bad-s1-2|bed-s1-2",
        "anna/bad|ben/bed",
        "pre/anna/bad|post/anna/bed",
    ],
)
def test_read_set_suggested_command_makes_set_readable(tmp_path, stems):
    create_recordings(tmp_path, stems)
    with pytest.raises(InputError) as error:
        read_set(tmp_path)
    result = run_command(*shlex.split(re.search(r"babblelab stimuli (manifest .*)", str(error.value))[1]))
    assert "Listed 2 stimuli" in result.output
    assert {stimulus.text for stimulus in read_set(tmp_path)} == {"bad", "bed"}


def test_create_manifest_pattern_fills_columns_and_never_overwrites(tmp_path, caplog):
    create_recordings(tmp_path, "P01/x_pre_07_Ice_cream_2|P02/y_post_08_bad|noise|.cache/bad")
    (tmp_path / "P01" / "cycle").symlink_to(tmp_path)
    create_manifest(tmp_path, "{Speaker}/*_{condition}_{item}_{text}.wav")
    assert (tmp_path / "manifest.csv").read_text().splitlines() == [
        "file,text,condition,speaker,token,item",
        "P01/x_pre_07_Ice_cream_2.wav,ice cream,pre,P01,2,07",
        "P02/y_post_08_bad.wav,bad,post,P02,1,08",
    ]
    assert "1, such as noise.wav" in caplog.text
    with pytest.raises(InputError, match="already the set's manifest"):
        create_manifest(tmp_path, "{text}")


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("{speaker}_{word}", "has no {text}"),
        ("{speaker}{text}", "needs a separator"),
        ("{speaker_{text}", "unmatched brace"),
        ("{text}_{text}", "2 times"),
        ("{file}_{text}", "cannot have a field"),
        ("{speaker}_{condition}_{text}", "'P01_bad.wav' does not match"),
        ("{speaker}/{text}", "'P01_bad.wav' does not match"),
    ],
)
def test_create_manifest_invalid_pattern_writes_nothing(tmp_path, pattern, message):
    create_recordings(tmp_path, "P01_bad")
    with pytest.raises(InputError, match=re.escape(message)):
        create_manifest(tmp_path, pattern)
    assert not (tmp_path / "manifest.csv").exists()


@settings(derandomize=True)
@given(
    st.permutations(["text", "speaker", "condition", "token"]),
    st.lists(st.sampled_from("_-/ ."), min_size=3, max_size=3),
    st.lists(st.text("abé", min_size=1, max_size=4), min_size=1, max_size=3),
    st.text("P01", min_size=1, max_size=3),
)
def test_name_pattern_any_field_order_recovers_fields(names, separators, words, speaker):
    cells = {"text": "_".join(words), "speaker": speaker, "condition": "pre", "token": "2"}
    pattern = "".join(f"{{{name}}}{end}" for name, end in zip(names, [*separators, ""], strict=True))
    expected = cells | {"text": " ".join(words)}
    assert NamePattern(pattern).parse_path(pattern.format(**cells) + ".wav") == expected


def test_commands_with_pattern_read_coded_names(tmp_path):
    directory = write_recordings(tmp_path / "raw", P01_pre_bad=make_vowel(100), P02_post_bed=make_vowel(150))
    assert run_command("check", directory).exit_code == 1
    options = "--pattern", "{speaker}_{condition}_{text}"
    assert "Errors: 0. Warnings: 0." in run_command("check", directory, *options).output
    run_command("prepare", directory, "--out", tmp_path / "out", *options)
    labels = [
        (stimulus.speaker, stimulus.condition, stimulus.text) for stimulus in read_set(tmp_path / "out")
    ]
    assert labels == [("P01", "pre", "bad"), ("P02", "post", "bed")]
