"""Speakers: VocalTractLab speaker files, the values read from them, and their look-up by name.

VocalTractLab scales only the vocal tract with age, by the growth curves of Goldstein (1980). This module also
scales the vocal folds, the pitch and the side cavities; otherwise a child would still sound like a man.
"""

import hashlib
import re
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import distribution
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from babblelab.learner.controls import TRACT_CONTROLS, Float64Array
from babblelab.learner.speakers.speaker_formats import UnsupportedSpeakerError, convert_speaker
from babblelab.learner.speakers.vtl_subprocess import format_vtl_failure, run_vtl_subprocess
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import check_file

ADULT_SPEAKER_RESOURCE = "vocaltractlab_cython/resources/JD3.speaker"
MAX_SPEAKER_FILE_MB = 10
GLOTTIS_PARAMETER_XPATH = (
    "glottis_models/glottis_model[@type='Geometric glottis']/static_params/param[@name='{}']"
)
SHAPE_XPATH = "vocal_tract_model/shapes/shape[@name='{}']"
SCHWA_PRESET = "@"
PITCH_TO_REST_FREQUENCY_RATIO = 115 / 120

# Age in months and sex of the children of Xu et al. (2024).
CHILD_SPEAKERS = {"child-3y": (36, "male"), "child-1y": (12, "male")}
SEX_AND_AGE_PATTERN = re.compile(r"(?P<sex>male|female)-(?P<age>\d{1,4})(?P<unit>[ym])")
MIN_AGE_MONTHS, MAX_AGE_MONTHS = 12, 240

# Rounded typical values at each of `AGES_YEARS`. VocalTractLab's minimum fold length is 0.5 cm.
AGES_YEARS = (1, 3, 7, 11, 13, 15, 20)
FOLD_REST_FREQUENCIES_HZ = {
    "male": (325, 285, 265, 240, 195, 135, 120),
    "female": (325, 285, 270, 250, 240, 230, 220),
}
FOLD_LENGTHS_CM = {
    "male": (0.5, 0.6, 0.8, 1.0, 1.2, 1.45, 1.6),
    "female": (0.5, 0.6, 0.75, 0.9, 0.95, 1.0, 1.05),
}

# The growth curves give a 15.4 cm tract at 20 years, whose formants are only 11% above the adult male's. At
# 14 years they give 14.7 cm and 15%, the ratio of the women to the men in Hillenbrand et al. (1995).
WOMAN_TRACT_AGE_MONTHS = 168
WOMAN_FOLDS = {"RL": 1.05, "RT": 0.375, "RF0": 215.0}
# Fitted by least squares, so that the adult's repertoire gives her its area functions and formants, scaled.
WOMAN_SCHWA = {
    "HX": 0.76, "HY": -4.29, "JX": 0.0, "JA": -4.02, "LP": 0.15, "LD": 0.73, "VS": 0.05,
    "VO": -0.1, "TCX": 0.92, "TCY": -1.3, "TTX": 4.2, "TTY": -0.89, "TBX": 3.2, "TBY": -0.11,
    "TRX": -1.76, "TRY": -1.41, "TS1": 0.27, "TS2": 0.18, "TS3": 0.07,
}  # fmt: skip
VOICE_TYPE_ATTRIBUTE = "voice_type"  # of the root element; VocalTractLab ignores it


@dataclass(frozen=True)
class FixedAnatomy:
    """Dimensions of the vocal folds, piriform fossa, trachea and nasal cavity, which no control changes."""

    fold_length_cm: float
    fold_thickness_cm: float
    fold_rest_hz: float
    fossa_length_cm: float
    fossa_volume_cm3: float
    trachea_length_cm: float
    nose_length_cm: float


@dataclass(frozen=True)
class Speaker:
    """A VocalTractLab speaker. Its arrays follow the order of `TRACT_CONTROLS`.

    Attributes:
        name: The name recorded in manifests and gesture files.
        xml: The text of the speaker file, so that a worker on any machine can load the speaker.
    """

    name: str
    xml: str

    def __repr__(self) -> str:
        return f"Speaker({self.name!r}, {self.checksum[:12]})"

    @cached_property
    def checksum(self) -> str:
        """The SHA-256 of the speaker file's text."""
        return hashlib.sha256(self.xml.encode()).hexdigest()

    @cached_property
    def low(self) -> Float64Array:
        """The lower bound of each control."""
        return self._read_control_attributes("min")

    @cached_property
    def high(self) -> Float64Array:
        """The upper bound of each control."""
        return self._read_control_attributes("max")

    @cached_property
    def range_ratios(self) -> Float64Array:
        """The range of each control divided by the adult's."""
        adult = load_adult_speaker()
        return (self.high - self.low) / (adult.high - adult.low)

    @cached_property
    def neutral(self) -> Float64Array:
        """The origin of the search space: the file's schwa preset, or else its controls' neutral values."""
        if self._root.find(SHAPE_XPATH.format(SCHWA_PRESET)) is None:
            return self._read_control_attributes("neutral")
        return self.read_preset_shape(SCHWA_PRESET)

    @cached_property
    def size(self) -> float:
        """The tract length relative to the adult's, estimated from the pharyngeal and oral control ranges."""
        return float(self.range_ratios[[TRACT_CONTROLS.index("HY"), TRACT_CONTROLS.index("TCX")]].mean())

    @property
    def min_open_area_cm2(self) -> float:
        """The minimum area of an open tract: 0.25 for adults and 0.15 for children in Xu et al. (2024)."""
        return float(np.interp(self.size, [0.75, 1], [0.15, 0.25]))

    @property
    def is_woman(self) -> bool:
        """Whether the file selects the woman's formant goals and fold settings. A copy of her file does."""
        return self._root.get(VOICE_TYPE_ATTRIBUTE) == "woman"

    @property
    def pitch_hz(self) -> float:
        """The nominal fundamental frequency."""
        return PITCH_TO_REST_FREQUENCY_RATIO * self.anatomy.fold_rest_hz

    @cached_property
    def anatomy(self) -> FixedAnatomy:
        return FixedAnatomy(
            fold_length_cm=self._read_attribute(GLOTTIS_PARAMETER_XPATH.format("RL"), "neutral"),
            fold_thickness_cm=self._read_attribute(GLOTTIS_PARAMETER_XPATH.format("RT"), "neutral"),
            fold_rest_hz=self._read_attribute(GLOTTIS_PARAMETER_XPATH.format("RF0"), "neutral"),
            fossa_length_cm=self._read_attribute("*/anatomy/piriform_fossa", "length"),
            fossa_volume_cm3=self._read_attribute("*/anatomy/piriform_fossa", "volume"),
            trachea_length_cm=self._read_attribute("*/anatomy/subglottal_cavity", "length"),
            nose_length_cm=self._read_attribute("*/anatomy/nasal_cavity", "length"),
        )

    def read_preset_shape(self, preset: str) -> Float64Array:
        """Read the control values of the tract shape named `preset` in the speaker file."""
        xpath = SHAPE_XPATH.format(preset)
        return np.array(
            [self._read_attribute(f"{xpath}/param[@name='{name}']", "value") for name in TRACT_CONTROLS]
        )

    @cached_property
    def _root(self) -> ElementTree.Element:
        return ElementTree.fromstring(self.xml)

    def _read_attribute(self, xpath: str, attribute: str) -> float:
        element = self._root.find(xpath)
        if element is None or attribute not in element.attrib:
            raise ValueError(f"the attribute {attribute!r} is missing at {xpath}")
        return float(element.attrib[attribute])

    def _read_control_attributes(self, attribute: str) -> Float64Array:
        return np.array(
            [self._read_attribute(f"*/anatomy/param[@name='{name}']", attribute) for name in TRACT_CONTROLS]
        )


def find_speaker(name: str | Path, *, allow_any_glottis: bool = False) -> Speaker:
    """Resolve the value of `--speaker`.

    Args:
        name: "adult", "woman", "child-3y" or "child-1y"; a sex and age, such as "female-20y" or "male-18m";
            or the path of a VocalTractLab speaker file.
        allow_any_glottis: Whether a file may select a glottis model that the motor model cannot control.

    Raises:
        InputError: `name` is none of these, the age is under 12 months, or the file is invalid.
    """
    lowercase_name = str(name).lower()
    if lowercase_name == "adult":
        return load_adult_speaker()
    if lowercase_name == "woman":
        return build_woman_speaker()
    if lowercase_name in CHILD_SPEAKERS:
        return build_scaled_speaker(lowercase_name, *CHILD_SPEAKERS[lowercase_name])
    if match := SEX_AND_AGE_PATTERN.fullmatch(lowercase_name):
        age_months = int(match["age"]) * (12 if match["unit"] == "y" else 1)
        if age_months < MIN_AGE_MONTHS:
            raise InputError(
                f"The speaker {name} is too young: VocalTractLab's tracts start at {MIN_AGE_MONTHS} months."
            )
        return build_scaled_speaker(lowercase_name, min(age_months, MAX_AGE_MONTHS), match["sex"])
    if not Path(name).is_file():
        raise InputError(
            f"There is no speaker or file {name}. Choose adult, woman, child-3y, child-1y, "
            "a sex and an age such as female-20y or male-18m, or a VocalTractLab speaker file."
        )
    return read_speaker(Path(name), allow_any_glottis)


@cache
def load_adult_speaker() -> Speaker:
    """Load JD3, VocalTractLab's default speaker, which has the anatomy of the adult in the papers."""
    resource = distribution("vocaltractlab-cython").locate_file(ADULT_SPEAKER_RESOURCE)
    return Speaker("adult", resource.read_text())


def read_speaker(path: Path, allow_any_glottis: bool = False) -> Speaker:
    """Read a speaker file. It is validated in a subprocess, because an invalid file crashes VocalTractLab."""
    check_file(path, "speaker file", MAX_SPEAKER_FILE_MB)
    message = f"{path} is not a speaker file that VocalTractLab can load"
    try:
        xml = path.read_text(encoding="utf-8-sig")
        speaker = Speaker(
            path.stem, convert_speaker(xml, load_adult_speaker().xml, str(path), allow_any_glottis)
        )
        if not (speaker.range_ratios > 0).all() or min(vars(speaker.anatomy).values()) <= 0:
            raise ValueError("a control range is empty, or an anatomical dimension is not positive")
        with tempfile.TemporaryDirectory() as directory:
            converted_path = Path(directory) / "converted.speaker"
            converted_path.write_text(speaker.xml, encoding="utf-8")
            run_vtl_subprocess("validate", str(converted_path))
    except UnsupportedSpeakerError as error:
        raise InputError(f"{path} {error}") from error
    except (ValueError, ElementTree.ParseError) as error:
        raise InputError(f"{message}: {error}.") from error
    except subprocess.CalledProcessError as error:
        raise InputError(f"{message}: {format_vtl_failure(error)}.") from error
    return speaker


@cache
def build_scaled_speaker(name: str, age_months: int, sex: str) -> Speaker:
    """Scale the adult's tract, side cavities and vocal folds to `age_months` and `sex` (male or female)."""
    adult = load_adult_speaker()
    root = ElementTree.fromstring(adult.xml)
    (anatomy_element,) = root.findall("*/anatomy")
    scaled_element = _build_anatomy_element(age_months, sex)
    for adult_control, scaled_control in zip(
        anatomy_element.findall("param"), scaled_element.findall("param"), strict=True
    ):
        # VocalTractLab saves no units, but cannot load a file without them.
        scaled_control.attrib = adult_control.attrib | scaled_control.attrib
    anatomy_element[:] = scaled_element
    root.findall("vocal_tract_model/shapes")[0].clear()  # the adult's presets would not fit the scaled tract

    def set_attribute(xpath: str, attribute: str, value: float) -> None:
        root.findall(xpath)[0].set(attribute, f"{value:.4f}")

    size = Speaker(name, ElementTree.tostring(root, "unicode")).size
    anatomy = adult.anatomy
    set_attribute("*/anatomy/piriform_fossa", "length", anatomy.fossa_length_cm * size)
    set_attribute("*/anatomy/piriform_fossa", "volume", anatomy.fossa_volume_cm3 * size**3)
    set_attribute("*/anatomy/subglottal_cavity", "length", anatomy.trachea_length_cm * size)
    set_attribute("*/anatomy/nasal_cavity", "length", anatomy.nose_length_cm * size)
    fold_length_cm = float(np.interp(age_months / 12, AGES_YEARS, FOLD_LENGTHS_CM[sex]))
    for parameter, value in (
        ("RL", fold_length_cm),
        ("RT", np.interp(fold_length_cm, [0.5, anatomy.fold_length_cm], [0.3, anatomy.fold_thickness_cm])),
        ("RF0", np.interp(age_months / 12, AGES_YEARS, FOLD_REST_FREQUENCIES_HZ[sex])),
    ):
        set_attribute(GLOTTIS_PARAMETER_XPATH.format(parameter), "neutral", float(value))
    return Speaker(name, ElementTree.tostring(root, "unicode"))


@cache
def build_woman_speaker() -> Speaker:
    """Build the woman: a scaled female tract with an adult's vocal folds and her own schwa preset."""
    root = ElementTree.fromstring(build_scaled_speaker("woman", WOMAN_TRACT_AGE_MONTHS, "female").xml)
    root.set(VOICE_TYPE_ATTRIBUTE, "woman")
    for parameter, value in WOMAN_FOLDS.items():
        root.findall(GLOTTIS_PARAMETER_XPATH.format(parameter))[0].set("neutral", f"{value:.4f}")
    shape = ElementTree.SubElement(root.findall("vocal_tract_model/shapes")[0], "shape", name=SCHWA_PRESET)
    for control, value in WOMAN_SCHWA.items():
        ElementTree.SubElement(shape, "param", name=control, value=f"{value:.4f}")
    return Speaker("woman", ElementTree.tostring(root, "unicode"))


def _build_anatomy_element(age_months: int, sex: str) -> ElementTree.Element:
    """Return VocalTractLab's scaled `<anatomy>`, the only well-formed element of the file that it saves."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "scaled.speaker"
        run_vtl_subprocess("scale", str(age_months), sex, str(path))
        return ElementTree.fromstring(re.findall(r"<anatomy>.*</anatomy>", path.read_text(), re.DOTALL)[0])
