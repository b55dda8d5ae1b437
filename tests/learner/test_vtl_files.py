"""VocalTractLab's own files: speakers saved by its application, gestural scores and tract sequences."""

from copy import deepcopy
from xml.etree import ElementTree

import numpy as np
import pytest

from babblelab.learner.exports.exporting import export
from babblelab.learner.rendering import render
from babblelab.learner.speakers.speaker import find_speaker, load_adult_speaker
from babblelab.stimuli.audio import read_audio
from babblelab.stimuli.errors import InputError
from tests.learner.example_sets import STORED_SET_DIRECTORY, run_command

TIERS = {
    "vowel-gestures": "i",
    "lip-gestures": "ll-dental-fricative",
    "glottal-shape-gestures": "breathy",
    "f0-gestures": "84",
    "lung-pressure-gestures": "8000",
}
SCORE = "<gestural_score>{}</gestural_score>".format(
    "".join(
        f'<gesture_sequence type="{name}" unit=""><gesture value="{value}" slope="0" duration_s="0.15" '
        'time_constant_s="0.012" neutral="0" /></gesture_sequence>'
        for name, value in TIERS.items()
    )
)
TRACT_STATE = " ".join(map(str, load_adult_speaker().neutral))
GEOMETRIC_STATE = "120 8000 0.01 0.02 0.05 1.2 1 0 0 25 -10"


def format_sequence(glottis_type="Geometric glottis", glottis_state=GEOMETRIC_STATE):
    return "#\n" * 6 + f"{glottis_type}\n41\n" + f"{glottis_state}\n{TRACT_STATE}\n" * 41


def write_text(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def build_application_speaker(version, selected_type="Geometric glottis 2019"):
    """Rewrite the adult as the VocalTractLab application of `version` saves a speaker."""
    root = ElementTree.fromstring(load_adult_speaker().xml)
    anatomy, models = root.find("*/anatomy"), root.find("glottis_models")
    for control in anatomy.findall("param"):
        del control.attrib["unit"], control.attrib["description"]
    for parameter in models.findall(".//param"):
        attributes = parameter.attrib
        attributes |= {"abbr": attributes["name"].lower(), "name": attributes.pop("description")}
        attributes |= {"default": attributes["min"], "value": attributes.pop("neutral")}
    for shape in models.findall(".//shape"):
        for index, control in enumerate(shape):
            control.attrib = {"index": str(index), "value": control.get("value")}
    if version == "2.4":
        ElementTree.SubElement(anatomy.find("tongue"), "tonsil", length="2.2", height="0.2")
        del anatomy.find("velum").attrib["max_nasal_port_area"]
        for parent in (models[0].find("control_params"), *models[0].findall("shapes/shape")):
            del parent[-1]
        models.insert(0, deepcopy(models[0]))
        models[0].set("type", "Geometric glottis 2025")
        models[1].set("type", "Geometric glottis 2019")
        models[1].find("static_params/param[@index='2']").set("value", "220")
        for model in models:
            model.set("selected", str(int(model.get("type") == selected_type)))
    return ElementTree.tostring(root, "unicode")


@pytest.mark.slow
def test_render_speaker_of_version_2_3_matches_same_speaker_in_library_format(tmp_path):
    score_path = write_text(tmp_path / "vie.ges", SCORE)
    expected_samples = render(score_path).samples
    write_text(tmp_path / "é.speaker", build_application_speaker("2.3"))
    assert np.array_equal(render(score_path).samples, expected_samples)


@pytest.mark.slow
def test_find_speaker_version_2_4_with_2019_glottis_reads_folds_and_names_ignored_anatomy(tmp_path, caplog):
    speaker = find_speaker(write_text(tmp_path / "woman.speaker", build_application_speaker("2.4")))
    assert speaker.anatomy.fold_rest_hz == 220
    assert np.array_equal(speaker.neutral, load_adult_speaker().neutral)
    assert "ignoring <tonsil>" in caplog.text
    assert find_speaker(write_text(tmp_path / "speaker.xml", speaker.xml)).checksum == speaker.checksum


@pytest.mark.parametrize(
    ("xml", "expected_message"),
    [
        (
            build_application_speaker("2.4", "Geometric glottis 2025"),
            "'Geometric glottis 2025', which .* does not implement. Its model 'Geometric glottis 2019' is",
        ),
        (build_application_speaker("2.4", "Triangular glottis"), "'Triangular glottis', which babblelab"),
        (build_application_speaker("2.4", "none"), "0 <glottis_model> elements"),
        (build_application_speaker("2.3").replace('"Geometric glottis"', '"Titze"'), "'Titze'.*It lacks"),
        (build_application_speaker("2.3").replace('"VO"', '"WC"'), "tract controls HX HY JX JA LP LD VS WC"),
        (SCORE, "the root element is <gestural_score>"),
    ],
    ids=["2025", "triangular", "no selection", "Titze", "old tract", "score"],
)
def test_find_speaker_unsupported_file_error_names_cause(xml, expected_message, tmp_path):
    with pytest.raises(InputError, match=expected_message):
        find_speaker(write_text(tmp_path / "other.speaker", xml))


@pytest.mark.slow
def test_render_command_gestural_score_writes_audio_at_its_pitch(tmp_path):
    score_path = write_text(tmp_path / "vié.ges", "\ufeff" + SCORE)
    assert run_command("render", score_path, "--out", tmp_path / "out.wav").exit_code == 0
    audio = read_audio(tmp_path / "out.wav")
    spectrum = np.abs(np.fft.rfft(audio.samples, audio.rate_hz))
    assert audio.duration_s == pytest.approx(0.15, abs=0.01)
    assert 80 + spectrum[80:180].argmax() == pytest.approx(2 ** (84 / 12), abs=4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old_text", "new_text", "expected_message"),
    [
        ('"i"', '"ii"', "vowel-gestures, gesture 1: the speaker has no shape 'ii'"),
        ("ll-dental", "ll-dentl", "lip-gestures, gesture 1: the speaker has no shape"),
        ("breathy", "creaky", "no shape 'creaky'"),
        ("f0-gestures", "pitch-gestures", "'pitch-gestures' is unknown"),
        ('"84"', '"84,5"', "'84,5' is not a finite number"),
        ('"0.15"', '"200"', "duration is 200 s"),
        ('"8000"', '"80000"', r"rejected it \(Gesture value was too high"),
        ("</gestural_score>", "", "no element found"),
    ],
)
def test_render_invalid_score_error_names_cause(old_text, new_text, expected_message, tmp_path):
    with pytest.raises(InputError, match=expected_message):
        render(write_text(tmp_path / "invalid.ges", SCORE.replace(old_text, new_text)))


@pytest.mark.slow
def test_render_exported_tract_sequence_matches_token_spectrum(tmp_path):
    (stimulus,) = export(STORED_SET_DIRECTORY, tmp_path / "exported")
    rendered, expected = render(stimulus.path.with_suffix(".txt")).samples, read_audio(stimulus.path).samples
    assert len(rendered) == len(expected)
    assert np.corrcoef(*(np.abs(np.fft.rfft(samples)) for samples in (rendered, expected)))[0, 1] > 0.95


@pytest.mark.slow
def test_render_sequence_with_two_mass_model_and_crlf_is_synthesised(tmp_path):
    text = format_sequence("Two-mass model", "120 8000 0.01 0.01 0 1")
    (tmp_path / "schwa.txt").write_text(text, newline="\r\n")
    samples = render(tmp_path / "schwa.txt").samples
    assert len(samples) == 40 * 110
    assert samples[-1000:].std() > 0.02


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (
            format_sequence("Geometric glottis 2025"),
            "glottis model 'Geometric glottis 2025' is not supported",
        ),
        (format_sequence().replace("\n41\n", "\n50\n"), "declares 50 states"),
        (format_sequence(glottis_state="120 8000"), "line 9 has 2 values; expected 11"),
        (format_sequence().replace("8000", "nan"), "line 9: 'nan' is not a finite number"),
        ("# Line 3: area0 area1 area2\n", "tube sequence, which is not supported"),
        ("name = a; duration_s = 0.1;\n", "segment sequence, which is not supported"),
        ("# words\nbad\n", "glottis model and the number of states"),
    ],
    ids=["2025", "truncated", "short line", "nan", "tube sequence", "segment sequence", "word list"],
)
def test_render_invalid_sequence_error_names_cause(text, expected_message, tmp_path):
    with pytest.raises(InputError, match=expected_message):
        render(write_text(tmp_path / "sequence.txt", text))


@pytest.mark.slow
def test_render_several_adjacent_speakers_requires_speaker_option(tmp_path):
    path = write_text(tmp_path / "schwa.txt", format_sequence())
    for name in ("first", "second"):
        (tmp_path / f"{name}.speaker").touch()
    with pytest.raises(InputError, match=r"first\.speaker, second\.speaker\. Select one with --speaker"):
        render(path)
    assert run_command("render", path, "--speaker", "adult", "--out", tmp_path / "out.wav").exit_code == 0


def test_render_gesture_file_with_speaker_raises():
    with pytest.raises(InputError, match="Omit --speaker"):
        render(STORED_SET_DIRECTORY / "bud_1.gesture.json", speaker="child-3y")
