"""Telephone codecs: encoding and decoding in memory, with each codec's delay removed.

libsndfile provides G.711 and GSM, and PyAV provides G.722 and Opus. No wheel has both AMR encoders, so AMR
calls the system's OpenCORE and VisualOn libraries.
"""

import ctypes
import ctypes.util
import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from babblelab.stimuli.audio import FULL_SCALE_16_BIT, Audio, resample_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.levels import MAX_PEAK, measure_peak
from babblelab.stimuli.preparation.filters import Filter

type Pcm = NDArray[np.int16]

FRAME_S = 0.02
MAX_AMR_PACKET_BYTES = 128
NARROW_BAND = Filter("band-pass", (300.0, 3400.0), 48.0)
WIDE_BAND = Filter("band-pass", (50.0, 7000.0), 48.0)
AMR_NB_RATES_KBPS = (4.75, 5.15, 5.9, 6.7, 7.4, 7.95, 10.2, 12.2)  # the index is the mode
AMR_WB_RATES_KBPS = (6.6, 8.85, 12.65, 14.25, 15.85, 18.25, 19.85, 23.05, 23.85)
OPUS_RANGE_KBPS = (6, 256)


@dataclass(frozen=True)
class Codec:
    """A codec's properties.

    Attributes:
        transcode: Encodes and decodes whole frames of 16-bit samples, given their rate in Hz and a bit rate.
        rate_hz: Its sampling rate.
        delay: The lag of its output in samples.
        band: The filter that precedes it in a telephone.
        default_kbps: The bit rate if none is given.
        rates_kbps: The bit rates of its modes; empty if any in `OPUS_RANGE_KBPS` is valid.
    """

    transcode: Callable[[Pcm, int, float], Pcm]
    rate_hz: int
    delay: int
    band: Filter | None
    default_kbps: float
    rates_kbps: tuple[float, ...]


def parse_codec(text: str) -> tuple[str, float]:
    """Return the name and the bit rate in kbit/s of a codec such as "gsm" or "amr-wb:12.65"."""
    name, _, rate_text = text.lower().partition(":")
    if not (codec := CODECS.get(name)):
        raise InputError(f"--codec {text!r} is not one of: {', '.join(CODECS)}, none.")
    try:
        kbps = float(rate_text or codec.default_kbps)
    except ValueError:
        kbps = 0.0
    low_kbps, high_kbps = OPUS_RANGE_KBPS
    if not (kbps in codec.rates_kbps if codec.rates_kbps else low_kbps <= kbps <= high_kbps):
        valid_rates = ", ".join(f"{rate:g}" for rate in codec.rates_kbps) or f"{low_kbps} to {high_kbps}"
        raise InputError(f"--codec {text!r}: the bit rates of {name} are {valid_rates} kbit/s.")
    return name, kbps


def check_codec_available(name: str, kbps: float) -> None:
    """Raise `InputError` if a library that the codec needs is not installed."""
    apply_codec(Audio(np.zeros(1, np.float32), CODECS[name].rate_hz), name, kbps)


def apply_codec(audio: Audio, name: str, kbps: float) -> Audio:
    """Encode and decode `audio`, keeping its rate, length and alignment. `Codec.band` is not applied.

    Audio that would overload the codec is attenuated before it, and amplified again after it.
    """
    codec = CODECS[name]
    resampled = resample_audio(audio, codec.rate_hz)
    scale = np.float32(FULL_SCALE_16_BIT * MAX_PEAK / max(measure_peak(resampled), MAX_PEAK))
    frame_length, length = round(FRAME_S * codec.rate_hz), len(resampled.samples)
    # The extra frame flushes the delay, which is shorter than a frame.
    pcm = np.zeros((length // frame_length + 2) * frame_length, np.int16)
    pcm[:length] = np.rint(resampled.samples * scale)
    samples = codec.transcode(pcm, codec.rate_hz, kbps)[codec.delay :].astype(np.float32)
    decoded = Audio(samples / scale, codec.rate_hz)
    return Audio(resample_audio(decoded, audio.rate_hz).samples[: len(audio.samples)], audio.rate_hz)


def _transcode_with_libsndfile(subtype: str, pcm: Pcm, rate_hz: int, _kbps: float) -> Pcm:
    file = io.BytesIO()
    soundfile.write(file, pcm, rate_hz, subtype, format="RAW")
    file.seek(0)
    return soundfile.read(
        file, len(pcm), dtype="int16", samplerate=rate_hz, channels=1, subtype=subtype, format="RAW"
    )[0]


def _transcode_with_ffmpeg(name: str, options: dict[str, str], pcm: Pcm, rate_hz: int, kbps: float) -> Pcm:
    import av

    encoder: Any = av.CodecContext.create(name, "w")
    decoder: Any = av.CodecContext.create(name, "r")
    for context in (encoder, decoder):
        context.sample_rate, context.layout = rate_hz, "mono"
    encoder.format, encoder.bit_rate, encoder.options = "s16", round(kbps * 1000), dict(options)
    frame = av.AudioFrame.from_ndarray(pcm[np.newaxis], format="s16", layout="mono")
    frame.sample_rate = rate_hz
    packets = [*encoder.encode(frame), *encoder.encode(None)]
    # A copy has no side data, which would make the decoder discard samples.
    frames = (frame for packet in packets for frame in decoder.decode(av.Packet(bytes(packet))))
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])


def _transcode_amr_nb(pcm: Pcm, rate_hz: int, kbps: float) -> Pcm:
    encoder = _bind_coder("opencore-amrnb", "Encoder_Interface", "Encode")
    decoder = _bind_coder("opencore-amrnb", "Decoder_Interface", "Decode")
    return _transcode_amr(encoder, decoder, pcm, rate_hz, AMR_NB_RATES_KBPS.index(kbps))


def _transcode_amr_wb(pcm: Pcm, rate_hz: int, kbps: float) -> Pcm:
    encoder = _bind_coder("vo-amrwbenc", "E_IF", "encode")
    decoder = _bind_coder("opencore-amrwb", "D_IF", "decode")
    return _transcode_amr(encoder, decoder, pcm, rate_hz, AMR_WB_RATES_KBPS.index(kbps))


@dataclass(frozen=True)
class _AmrCoder:
    """The C functions of an AMR encoder or decoder."""

    create_state: Callable[..., int]
    process_frame: Callable[..., int]
    free_state: Callable[..., None]


@cache
def _bind_coder(library_name: str, prefix: str, verb: str) -> _AmrCoder:
    names = (library_name, f"lib{library_name}-0")  # the second is the name of a Windows DLL
    if not (path := next(filter(None, map(ctypes.util.find_library, names)), None)):
        raise InputError(
            f"AMR needs the system library lib{library_name}, which is not installed. On Debian or Ubuntu, "
            "run: apt install libopencore-amrnb0 libopencore-amrwb0 libvo-amrwbenc0"
        )
    library = ctypes.CDLL(path)
    create_state, process_frame, free_state = (library[f"{prefix}_{name}"] for name in ("init", verb, "exit"))
    create_state.restype = ctypes.c_void_p
    return _AmrCoder(create_state, process_frame, free_state)


def _transcode_amr(encoder: _AmrCoder, decoder: _AmrCoder, pcm: Pcm, rate_hz: int, mode: int) -> Pcm:
    """Each argument of 0 disables discontinuous transmission, or marks a frame as undamaged."""
    frames, packet = (
        pcm.reshape(-1, round(FRAME_S * rate_hz)).copy(),
        ctypes.create_string_buffer(MAX_AMR_PACKET_BYTES),
    )
    encoder_state = ctypes.c_void_p(encoder.create_state(0))
    decoder_state = ctypes.c_void_p(decoder.create_state())
    try:
        for frame in frames:
            address = ctypes.c_void_p(frame.ctypes.data)
            encoder.process_frame(encoder_state, mode, address, packet, 0)
            decoder.process_frame(decoder_state, packet, address, 0)
    finally:
        encoder.free_state(encoder_state)
        decoder.free_state(decoder_state)
    return frames.ravel()


CODECS = {
    "g711-ulaw": Codec(partial(_transcode_with_libsndfile, "ULAW"), 8000, 0, NARROW_BAND, 64, (64,)),
    "g711-alaw": Codec(partial(_transcode_with_libsndfile, "ALAW"), 8000, 0, NARROW_BAND, 64, (64,)),
    "g722": Codec(partial(_transcode_with_ffmpeg, "g722", {}), 16_000, 22, WIDE_BAND, 64, (64,)),
    "gsm": Codec(partial(_transcode_with_libsndfile, "GSM610"), 8000, 0, NARROW_BAND, 13, (13,)),
    "amr-nb": Codec(_transcode_amr_nb, 8000, 40, NARROW_BAND, 12.2, AMR_NB_RATES_KBPS),
    "amr-wb": Codec(_transcode_amr_wb, 16_000, 95, WIDE_BAND, 12.65, AMR_WB_RATES_KBPS),
    "opus": Codec(
        partial(_transcode_with_ffmpeg, "libopus", {"application": "voip"}), 48_000, 312, None, 16, ()
    ),
}
