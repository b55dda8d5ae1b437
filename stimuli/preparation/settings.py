"""The settings of `prepare`."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from babblelab.stimuli.errors import InputError
from babblelab.stimuli.preparation.filters import Filter
from babblelab.stimuli.preparation.speech_codecs import parse_codec

type Band = tuple[float, float]

BABBLE = "babble"
DEFAULT_TALKER_COUNT = 8
DEFAULT_SLOPE_DB_PER_OCTAVE = 96.0
DEFAULT_ENVELOPE_HZ = 160.0
DEFAULT_VOCODER_RANGE_HZ = (100.0, 8000.0)
MIN_CUTOFF_HZ, MAX_CUTOFF_HZ = 20, 96_000
MAX_VERSIONS = 1000


@dataclass(frozen=True)
class Preparation:
    """The processing steps: cut, trim, resample, equalise, reverberate, add noise, filter, code and vocode.

    From reverberation on, a step takes several values, also as text such as "500,1000,none", and every
    combination of the steps' values makes a version of each stimulus. None skips the step in one version.

    Attributes:
        textgrid: "split" makes a stimulus of each labelled interval. "crop" keeps the span from the first
            labelled interval to the last.
        tier: The TextGrid's tier. By default, the only interval tier or the one named "words".
        labels: The labels of the intervals to use. By default, all but pauses.
        trim: Whether to remove the silence at both ends.
        trim_margin_s: The silence that trimming leaves.
        rate_hz: The output's sampling rate. By default, the highest among the recordings.
        level_db: The level of active speech re full scale. None leaves the levels unchanged.
        snrs_db: The SNRs, each of which makes a version of every stimulus; infinity is quiet. Text such as
            "-5,0,quiet" is parsed.
        noise: "speech", "white", "pink", "babble" or an audio file.
        noise_margin_s: The duration of the noise before and after the speech.
        seed: The seed of the noise, of its segments and of the vocoder's carriers.
        condition: A condition that replaces the recordings' own.
        talker_counts: The numbers of talkers in babble. The default is 8.
        babble_set: A set, or a directory with a subdirectory per talker, which selects babble as the noise.
            By default, babble is made from the recordings that are being prepared.
        impulse_responses: The audio files of rooms' impulse responses.
        low_pass_hz: The cut-offs of low-pass filters. Filters of all four kinds are alternatives.
        high_pass_hz: The cut-offs of high-pass filters.
        band_pass_hz: The edges of band-pass filters, each as a pair or as text such as "300-3400".
        band_stop_hz: The edges of band-stop filters.
        slope_db_per_octave: The slope of the filters.
        restore_level: Whether filtered speech is amplified to its level before the filter.
        codecs: "g711-ulaw", "g711-alaw", "g722", "gsm", "amr-nb", "amr-wb" or "opus", each with an optional
            bit rate in kbit/s, as in "opus:12".
        vocoder_channels: The noise vocoder's numbers of channels.
        envelopes_hz: The cut-offs of its envelopes. The default is 160 Hz.
        vocoder_range_hz: The band that its channels divide. By default, 100 Hz to 8 kHz or the Nyquist
            frequency.

    Raises:
        InputError: A value is out of range, or depends on a setting that is absent.
    """

    textgrid: Literal["split", "crop"] | None = None
    tier: str | None = None
    labels: tuple[str, ...] = ()
    trim: bool = True
    trim_margin_s: float = 0.05
    rate_hz: int | None = None
    level_db: float | None = -26.0
    snrs_db: tuple[float, ...] = ()
    noise: str = "speech"
    noise_margin_s: float = 0.3
    seed: int = 0
    condition: str | None = None
    talker_counts: tuple[int, ...] = ()
    babble_set: str | None = None
    impulse_responses: tuple[str | None, ...] = ()
    low_pass_hz: tuple[float | None, ...] = ()
    high_pass_hz: tuple[float | None, ...] = ()
    band_pass_hz: tuple[Band | None, ...] = ()
    band_stop_hz: tuple[Band | None, ...] = ()
    slope_db_per_octave: float = DEFAULT_SLOPE_DB_PER_OCTAVE
    restore_level: bool = True
    codecs: tuple[str | None, ...] = ()
    vocoder_channels: tuple[int | None, ...] = ()
    envelopes_hz: tuple[float, ...] = ()
    vocoder_range_hz: Band | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "snrs_db", _parse_snrs(self.snrs_db))
        object.__setattr__(self, "labels", (self.labels,) if isinstance(self.labels, str) else self.labels)
        object.__setattr__(self, "noise", str(self.noise))
        _check_range("The sampling rate", self.rate_hz, 4000, 192_000, "Hz")
        _check_range("The level", self.level_db, -60, 0, "dB")
        _check_range("The margin left by trimming", self.trim_margin_s, 0, 10, "s")
        _check_range("The margin of noise", self.noise_margin_s, 0, 10, "s")
        for snr_db in self.snrs_db:
            _check_range("An SNR", None if snr_db == math.inf else snr_db, -40, 80, "dB")
        if len(set(self.snrs_db)) < len(self.snrs_db):
            raise InputError(f"An SNR is given twice in {self.snrs_db}.")
        if self.seed < 0:
            raise InputError(f"The seed must not be negative, but is {self.seed}.")
        if self.textgrid not in (None, "split", "crop"):
            raise InputError(f"A TextGrid is used to 'split' or to 'crop', not to {self.textgrid!r}.")
        if (self.tier or self.labels) and not self.textgrid:
            raise InputError("A tier or a label needs --textgrid split or --textgrid crop.")
        self._parse_degradations()
        self._check_degradations()

    def list_filters(self) -> list[Filter | None]:
        """Return the alternative filters, with None for the unfiltered version."""
        cutoffs_by_kind: dict[str, Iterable[Band | float | None]] = {
            "low-pass": self.low_pass_hz,
            "high-pass": self.high_pass_hz,
            "band-pass": self.band_pass_hz,
            "band-stop": self.band_stop_hz,
        }
        filters = (
            None
            if value is None
            else Filter(kind, value if isinstance(value, tuple) else (value,), self.slope_db_per_octave)
            for kind, values in cutoffs_by_kind.items()
            for value in values
        )
        return list(dict.fromkeys(filters))

    def count_versions(self) -> int:
        """Return the number of versions of each stimulus, or 0 if there is no degradation."""
        counts = [
            len(self.impulse_responses),
            sum(1 if snr_db == math.inf else len(self.talker_counts) or 1 for snr_db in self.snrs_db),
            len(self.list_filters()),
            len(self.codecs),
            sum(len(self.envelopes_hz) if count else 1 for count in self.vocoder_channels),
        ]
        return math.prod(filter(None, counts)) if any(counts) else 0

    def get_vocoder_range(self, rate_hz: int) -> Band:
        """Return the band that the vocoder's channels divide, for audio at `rate_hz`."""
        low_hz, high_hz = DEFAULT_VOCODER_RANGE_HZ
        return self.vocoder_range_hz or (low_hz, min(high_hz, rate_hz / 2))

    def check_frequencies(self, rate_hz: int) -> None:
        """Raise `InputError` if a filter or the vocoder exceeds the Nyquist frequency of `rate_hz`."""
        limits_hz = [(f"--{band.kind}", band.cutoffs_hz[-1]) for band in self.list_filters() if band]
        for option, limit_hz in [*limits_hz, ("--vocoder-range", self.get_vocoder_range(rate_hz)[1])]:
            if limit_hz > rate_hz / 2:
                raise InputError(
                    f"{option} reaches {limit_hz:g} Hz, but audio sampled at {rate_hz} Hz "
                    f"ends at {rate_hz / 2:g} Hz."
                )

    def _parse_degradations(self) -> None:
        """Convert text to values, and fill in the defaults that depend on other settings."""
        values: dict[str, Any] = {
            name: _parse_values(option, getattr(self, name), parse_value, example)
            for name, option, parse_value, example in _LIST_FIELDS
        }
        paths = self.impulse_responses
        values["impulse_responses"] = tuple(
            None if _is_none(path) else str(path)
            for path in ([paths] if isinstance(paths, str | Path) else paths)
        )
        if self.vocoder_range_hz is not None:
            try:
                values["vocoder_range_hz"] = _parse_band(self.vocoder_range_hz)
            except (TypeError, ValueError) as error:
                raise InputError(
                    f"--vocoder-range {self.vocoder_range_hz!r} is not a band such as 100-8000."
                ) from error
        if self.babble_set is not None:
            values |= {
                "babble_set": str(self.babble_set),
                "noise": BABBLE if self.noise == "speech" else self.noise,
            }
        if values.get("noise", self.noise) == BABBLE:
            values["talker_counts"] = values["talker_counts"] or (DEFAULT_TALKER_COUNT,)
        if values["vocoder_channels"]:
            values["envelopes_hz"] = values["envelopes_hz"] or (DEFAULT_ENVELOPE_HZ,)
        for name, value in values.items():
            object.__setattr__(self, name, value)

    def _check_degradations(self) -> None:
        filters = self.list_filters()
        for band in filter(None, filters):
            _check_cutoffs(f"--{band.kind}", band.cutoffs_hz)
        _check_cutoffs("--vocoder-range", self.vocoder_range_hz or ())
        _check_range("--slope", self.slope_db_per_octave, 6, 2000, "dB per octave")
        for talker_count in self.talker_counts:
            _check_range("--talkers", talker_count, 1, 200, "talkers")
        for channel_count in self.vocoder_channels:
            _check_range("--vocoder", channel_count, 1, 64, "channels")
        for envelope_hz in self.envelopes_hz:
            _check_range("--envelope", envelope_hz, 1, 1000, "Hz")
        names = [path and Path(path).stem for path in self.impulse_responses]
        if len(set(names)) < len(names):
            raise InputError(
                "Two --reverb files have the same name, so their conditions would too. Rename one."
            )
        if self.noise != BABBLE and (self.talker_counts or self.babble_set):
            raise InputError(
                f"--talkers and --babble-set need --noise babble, but the noise is {self.noise!r}."
            )
        if self.noise != "speech" and not self.snrs_db:
            raise InputError("Noise needs at least one SNR, as in --snr 0.")
        if not filters and (
            self.slope_db_per_octave != DEFAULT_SLOPE_DB_PER_OCTAVE or not self.restore_level
        ):
            raise InputError("--slope and --no-restore-level need a filter, as in --low-pass 1000.")
        if not self.vocoder_channels and (self.envelopes_hz or self.vocoder_range_hz):
            raise InputError("--envelope and --vocoder-range need a number of channels, as in --vocoder 8.")
        if (version_count := self.count_versions()) > MAX_VERSIONS:
            raise InputError(
                f"The options make {version_count:,} versions of each stimulus, "
                f"and the limit is {MAX_VERSIONS:,}."
            )


def _is_none(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.lower() == "none")


def _allow_none(parse_value: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: None if _is_none(value) else parse_value(value)


def _parse_count(value: float | str) -> int:
    if not float(value).is_integer():
        raise ValueError(f"{value} is not an integer")
    return int(float(value))


def _parse_band(value: str | Iterable[float]) -> Band:
    low_hz, high_hz = map(float, value.split("-") if isinstance(value, str) else value)
    return low_hz, high_hz


def _normalise_codec(text: str) -> str:
    name, kbps = parse_codec(str(text))
    return f"{name}:{kbps:g}"


_LIST_FIELDS: tuple[
    tuple[str, str, Callable[[Any], Any], str], ...
] = (  # the field, option, parser and example
    ("talker_counts", "--talkers", _parse_count, "2,8"),
    ("low_pass_hz", "--low-pass", _allow_none(float), "500,1000,none"),
    ("high_pass_hz", "--high-pass", _allow_none(float), "500,1000,none"),
    ("band_pass_hz", "--band-pass", _allow_none(_parse_band), "300-3400,none"),
    ("band_stop_hz", "--band-stop", _allow_none(_parse_band), "1000-2000,none"),
    ("codecs", "--codec", _allow_none(_normalise_codec), "gsm,opus:12,none"),
    ("vocoder_channels", "--vocoder", _allow_none(_parse_count), "4,8,none"),
    ("envelopes_hz", "--envelope", float, "16,160"),
)


def _parse_values(
    option: str, values: Any, parse_value: Callable[[Any], Any], example: str
) -> tuple[Any, ...]:
    """Parse a value or a sequence of values, in which a string may itself be a comma-separated list."""
    parsed_values = []
    for value in values if isinstance(values, Iterable) and not isinstance(values, str) else [values]:
        for item in value.replace(",", " ").split() if isinstance(value, str) else [value]:
            try:
                parsed_value = parse_value(item)
            except InputError:
                raise
            except (TypeError, ValueError) as error:
                raise InputError(f"{option} {value!r} is not a list such as {example}.") from error
            if parsed_value in parsed_values:
                raise InputError(f"{option} has the value {item} twice.")
            parsed_values.append(parsed_value)
    return tuple(parsed_values)


def _check_cutoffs(option: str, cutoffs_hz: tuple[float, ...]) -> None:
    for cutoff_hz in cutoffs_hz:
        _check_range(option, cutoff_hz, MIN_CUTOFF_HZ, MAX_CUTOFF_HZ, "Hz")
    if len(cutoffs_hz) == 2 and cutoffs_hz[0] + 1 > cutoffs_hz[1]:
        raise InputError(
            f"{option} {cutoffs_hz[0]:g}-{cutoffs_hz[1]:g}: the second edge must be at least 1 Hz higher."
        )


def _parse_snrs(values: float | str | Iterable[float | str]) -> tuple[float, ...]:
    text = ",".join(map(str, [values] if isinstance(values, int | float | str) else values))
    try:
        return tuple(map(float, text.replace("quiet", "inf").replace(",", " ").split()))
    except ValueError as error:
        raise InputError(f"The SNRs {text!r} are not a list such as -5,0,5,quiet.") from error


def _check_range(name: str, value: float | None, low: float, high: float, unit: str) -> None:
    if value is not None and not low <= value <= high:
        raise InputError(f"{name} must be between {low} and {high} {unit}, but is {value:g}.")
