"""The versions of each stimulus: one for every combination of the values of the degradations.

The steps follow the signal's path: the room, the noise, the filter, the codec, and the vocoder, which stands
for the listener's ear. Each step keeps the level of the speech, which `study create` relies on.
"""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, product
from pathlib import Path

import numpy as np

from babblelab.stimuli.audio import Audio, read_audio, resample_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.levels import is_silent, measure_active_rms, set_level
from babblelab.stimuli.preparation.babble import BabbleGenerator, list_babble_recordings
from babblelab.stimuli.preparation.editing import NOISE_KINDS, add_noise, generate_noise
from babblelab.stimuli.preparation.filters import Filter, apply_filter
from babblelab.stimuli.preparation.reverberation import (
    ImpulseResponse,
    add_reverberation,
    align_impulse_response,
    read_impulse_response,
)
from babblelab.stimuli.preparation.settings import BABBLE, Preparation
from babblelab.stimuli.preparation.speech_codecs import (
    CODECS,
    apply_codec,
    check_codec_available,
    parse_codec,
)
from babblelab.stimuli.preparation.spool import ClipSpool
from babblelab.stimuli.preparation.vocoder import apply_vocoder, compute_band_edges
from babblelab.stimuli.sets import Stimulus

logger = logging.getLogger(__name__)

MAX_FILTER_LOSS_DB = 60.0  # what remains below this is quantisation noise


@dataclass(frozen=True)
class Version:
    """A stimulus after some of the steps.

    Attributes:
        source: The stimulus before the steps.
        audio: The waveform.
        speech: The speech in `audio` before any codec or vocoder, without the noise.
        suffix: The steps' labels, which extend the condition and the file name.
        cells: The steps' columns of the manifest.
    """

    source: Stimulus
    audio: Audio
    speech: Audio
    suffix: str = ""
    cells: dict[str, str] = field(default_factory=dict)

    def add_label(self, label: str, **cells: str | float) -> Version:
        """Return a copy with one more step's label and columns."""
        texts = {name: cell if isinstance(cell, str) else f"{cell:g}" for name, cell in cells.items()}
        return replace(self, suffix=f"{self.suffix}_{label}", cells=self.cells | texts)


class VersionGenerator:
    """Applies the degradations of `settings`. The constructor validates their files and libraries."""

    def __init__(self, settings: Preparation, recordings: Sequence[Stimulus]) -> None:
        self._settings = settings
        self._noise = None if settings.noise in (*NOISE_KINDS, BABBLE) else _read_noise(settings.noise)
        self._raw_responses = {
            path: read_impulse_response(path) for path in settings.impulse_responses if path
        }
        self._responses: dict[str, ImpulseResponse] = {}
        self._babble_recordings = (
            list_babble_recordings(Path(settings.babble_set)) if settings.babble_set else recordings
        )
        self._babble: BabbleGenerator | None = None
        for codec in filter(None, settings.codecs):
            check_codec_available(*parse_codec(codec))
        # With separate generators, adding a vocoder does not change the noise.
        self._noise_rng = np.random.default_rng(settings.seed)
        self._carrier_rng = np.random.default_rng([settings.seed, 1])

    def generate_versions(self, clips: ClipSpool, babble_spool: ClipSpool) -> Iterator[Version]:
        """Yield every version of every clip. `babble_spool` receives the babble's recordings."""
        settings = self._settings
        settings.check_frequencies(clips.rate_hz)
        self._load_sources(clips, babble_spool)
        steps: list[tuple[Sequence[object], Callable[[Version], Iterator[Version]]]] = [
            (settings.impulse_responses, self._add_reverberation),
            (settings.snrs_db, self._add_noise),
            (settings.list_filters(), self._apply_filters),
            (settings.codecs, self._apply_codecs),
            (settings.vocoder_channels, self._apply_vocoders),
        ]
        versions: Iterable[Version] = (Version(stimulus, audio, audio) for stimulus, audio in clips)
        for values, apply_step in steps:
            if values:
                versions = chain.from_iterable(map(apply_step, versions))
        return iter(versions)

    def _load_sources(self, clips: ClipSpool, babble_spool: ClipSpool) -> None:
        settings, rate_hz = self._settings, clips.rate_hz
        for path, response in self._raw_responses.items():
            if response.rate_hz < rate_hz:
                logger.warning(
                    "%s has a lower sampling rate than the speech, and removes all above %g Hz.",
                    path,
                    response.rate_hz / 2,
                )
            self._responses[path] = align_impulse_response(response, rate_hz)
        if self._noise:
            self._noise = resample_audio(self._noise, rate_hz)
        elif settings.noise == BABBLE:
            self._babble = BabbleGenerator(self._babble_recordings, rate_hz, babble_spool)
        elif settings.snrs_db:
            speech = (audio for _, audio in clips)
            self._noise = generate_noise(
                settings.noise, speech, rate_hz, np.random.default_rng(settings.seed)
            )

    def _add_reverberation(self, version: Version) -> Iterator[Version]:
        for path in self._settings.impulse_responses:
            if path is None:
                yield version.add_label("dry", reverberation="none")
                continue
            speech, name = add_reverberation(version.speech, self._responses[path]), Path(path).stem
            yield replace(version, audio=speech, speech=speech).add_label(
                f"reverb-{name}", reverberation=name
            )

    def _add_noise(self, version: Version) -> Iterator[Version]:
        settings, speech, rng = self._settings, version.speech, self._noise_rng
        margin = round(settings.noise_margin_s * speech.rate_hz)
        for snr_db in settings.snrs_db:
            cells = {"snr_db": f"{snr_db:g}", "noise": Path(settings.noise).stem}
            if snr_db == math.inf:
                padded = Audio(np.pad(speech.samples, margin), speech.rate_hz)
                yield replace(version, audio=padded).add_label("quiet", **cells)
            elif self._noise:
                mixture = add_noise(speech, self._noise, snr_db, settings.noise_margin_s, rng)
                yield replace(version, audio=mixture).add_label(f"snr{snr_db:+g}", **cells)
            elif self._babble:
                for count in settings.talker_counts:
                    babble = self._babble.generate_babble(
                        version.source, count, len(speech.samples) + 2 * margin, rng
                    )
                    mixture = add_noise(speech, babble, snr_db, settings.noise_margin_s, rng)
                    label = f"babble{count}_snr{snr_db:+g}"
                    yield replace(version, audio=mixture).add_label(label, **cells, babble_talkers=count)

    def _apply_filters(self, version: Version) -> Iterator[Version]:
        for band in self._settings.list_filters():
            if band is None:
                yield version.add_label("unfiltered", filter="none")
                continue
            yield _filter_version(version, band, self._settings.restore_level).add_label(
                band.format_label(),
                filter=band.kind,
                slope_db_per_octave=band.slope_db_per_octave,
                **dict(zip(("cutoff_hz", "upper_cutoff_hz"), band.cutoffs_hz, strict=False)),
            )

    def _apply_codecs(self, version: Version) -> Iterator[Version]:
        inputs: dict[Filter | None, Version] = {None: version}
        for text in self._settings.codecs:
            if text is None:
                yield version.add_label("uncoded", codec="none")
                continue
            name, kbps = parse_codec(text)
            codec = CODECS[name]
            if codec.band and codec.band not in inputs:
                inputs[codec.band] = _filter_version(version, codec.band, restore_level=True)
            label = name if len(codec.rates_kbps) == 1 else f"{name}-{kbps:g}"
            input_audio = inputs[codec.band].audio
            # A low bit rate loses some energy, so loudness would reveal the condition.
            audio = set_level(apply_codec(input_audio, name, kbps), measure_active_rms(input_audio))
            yield replace(version, audio=audio).add_label(label, codec=name, bit_rate_kbps=kbps)

    def _apply_vocoders(self, version: Version) -> Iterator[Version]:
        settings = self._settings
        range_hz = settings.get_vocoder_range(version.audio.rate_hz)
        if None in settings.vocoder_channels:
            yield version.add_label("unvocoded")
        for count, envelope_hz in product(filter(None, settings.vocoder_channels), settings.envelopes_hz):
            edges_hz = compute_band_edges(count, *range_hz)
            audio = apply_vocoder(version.audio, edges_hz, envelope_hz, self._carrier_rng)
            label = f"vocoder{count}" + (f"_env{envelope_hz:g}" if len(settings.envelopes_hz) > 1 else "")
            yield replace(version, audio=audio).add_label(
                label, vocoder_channels=count, envelope_hz=envelope_hz
            )


def _read_noise(name: str) -> Audio:
    if Path(name).is_dir():
        raise InputError(f"The noise {name!r} is a directory. To make babble from it, pass --babble-set.")
    if not Path(name).is_file():
        kinds = ", ".join((*NOISE_KINDS, BABBLE))
        raise InputError(f"The noise {name!r} is neither an audio file nor one of: {kinds}.")
    if is_silent(noise := read_audio(name)):
        raise InputError(f"{name}: the noise is silent.")
    return noise


def _filter_version(version: Version, band: Filter, restore_level: bool) -> Version:
    """Filter a version. The gain that restores its level depends on the speech alone, and not on the SNR."""
    speech = apply_filter(version.speech, band)
    input_rms, output_rms = measure_active_rms(version.speech), measure_active_rms(speech)
    if output_rms <= input_rms * 10 ** (-MAX_FILTER_LOSS_DB / 20):
        raise InputError(
            f"{version.source.path}: the filter {band.format_label()} attenuates {version.source.text!r} "
            f"by over {MAX_FILTER_LOSS_DB:g} dB, which leaves no speech. Choose another cut-off, or remove "
            "the recording."
        )
    gain = np.float32(input_rms / output_rms if restore_level else 1)
    speech = Audio(speech.samples * gain, speech.rate_hz)
    if version.audio is version.speech:
        return replace(version, audio=speech, speech=speech)
    return replace(
        version, audio=Audio(apply_filter(version.audio, band).samples * gain, speech.rate_hz), speech=speech
    )
