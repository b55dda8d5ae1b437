"""Reading, resampling and writing audio. In memory, audio is mono float32 with full scale at 1."""

import io
import logging
import math
import re
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import soxr
from numpy.typing import NDArray

from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import write_atomically

if TYPE_CHECKING:
    import soundfile  # imported on first use, because web workers measure levels but decode no files

logger = logging.getLogger(__name__)

MAX_SAMPLES = 1_000_000_000  # over all channels: 4 GB, or nearly three hours of stereo at 48 kHz
MIN_RATE_HZ, MAX_RATE_HZ = 1000, 768_000
UNKNOWN_LENGTH = 2**63 - 1  # as libsndfile reports it
FULL_SCALE_16_BIT = 32768
# libsndfile shortens a chunk that overruns the file, and reports that only in its log.
DATA_OVERRUN = re.compile(r"^ *(?:data|SSND|Data Size) *: (\d+) \(should be (\d+)\)", re.MULTILINE)
FILE_OVERRUN = re.compile(r"^ *(?:RIFF|RIFX|riff|Riff size|FORM) : (\d+) \(should be (\d+)\)", re.MULTILINE)
MIN_PLACEHOLDER_BYTES = 0x7F00_0000  # a writer that cannot seek declares a size near 2 or 4 GiB
SPHERE_SAMPLE_COUNT = re.compile(rb"sample_count -i (\d+)")
SPHERE_HEADER_BYTES = 1024
MAX_CODEC_PADDING_S = 0.05  # a lossy stream's declared duration can include samples that the decoder drops


@dataclass(frozen=True, eq=False)
class Audio:
    """A mono waveform.

    Attributes:
        samples: The waveform, shape (time,), with full scale at 1.
        rate_hz: The sampling rate.
    """

    samples: NDArray[np.float32]
    rate_hz: int

    @property
    def duration_s(self) -> float:
        return len(self.samples) / self.rate_hz


@dataclass(frozen=True, eq=False)
class DecodedFile:
    """The contents of an audio file.

    Attributes:
        channels: The samples, shape (time, channel).
        rate_hz: The sampling rate.
        truncation: The evidence that part of the audio is missing, as a sentence; "" if there is none.
    """

    channels: NDArray[np.float32]
    rate_hz: int
    truncation: str


def read_audio(path: Path | str, rate_hz: int | None = None, *, max_duration_s: float = math.inf) -> Audio:
    """Read an audio file or a video's audio track, mixed to mono.

    Args:
        path: The file.
        rate_hz: The rate to resample to. By default the file's rate is kept.
        max_duration_s: The maximum duration. A longer file is rejected before it has been read in full.

    Returns:
        The waveform. For a truncated file it is the part that remains, and a warning is logged.

    Raises:
        InputError: The file is missing, unreadable, empty or too long, or has non-finite samples.
    """
    decoded = decode_file(path, max_duration_s)
    if decoded.truncation:
        logger.warning("%s is truncated: %s", path, decoded.truncation)
    audio = Audio(mix_to_mono(decoded.channels), decoded.rate_hz)
    return audio if rate_hz is None else resample_audio(audio, rate_hz)


def decode_file(path: Path | str, max_duration_s: float = math.inf) -> DecodedFile:
    """Decode every channel of an audio file, with the errors of `read_audio`."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path}: there is no such audio file.")
    decoded = _decode_with_libsndfile(path, max_duration_s) or _decode_with_ffmpeg(path, max_duration_s)
    if not decoded.channels.size:
        raise InputError(f"{path}: the file holds no audio samples.")
    if not np.isfinite(decoded.channels).all():
        raise InputError(f"{path}: the audio has samples that are NaN or infinite.")
    return decoded


def resample_audio(audio: Audio, rate_hz: int) -> Audio:
    """Return `audio` at the sampling rate `rate_hz`."""
    if rate_hz == audio.rate_hz:
        return audio
    return Audio(soxr.resample(audio.samples, audio.rate_hz, rate_hz), rate_hz)


def write_audio(path: Path | str, audio: Audio, *, atomic: bool = True) -> None:
    """Write an audio file, with 16-bit samples if the format has a bit depth.

    Args:
        path: The file, whose suffix selects the format.
        audio: The waveform. If it exceeds full scale it is attenuated to fit, never clipped.
        atomic: Whether to write through a synced temporary file. A directory that is itself created
            atomically does not need that.

    Raises:
        InputError: The format is unknown, or `audio` has non-finite samples.
    """

    path = Path(path)
    container = path.suffix[1:].upper()
    if container not in _list_containers():
        raise InputError(f"{path}: cannot write audio of this kind. Use .wav, .flac, .ogg or .mp3.")
    with write_atomically(path) if atomic else nullcontext(path) as output_path:
        output_path.write_bytes(encode_audio(audio, container))  # libsndfile hides why a write failed


@cache
def _list_containers() -> frozenset[str]:
    import soundfile

    return frozenset(soundfile.available_formats())


def encode_audio(audio: Audio, container: str) -> bytes:
    """Return the bytes that `write_audio` would write, in a `container` such as "WAV" or "FLAC"."""
    import soundfile

    peak = float(np.abs(audio.samples).max(initial=0.0))
    if not math.isfinite(peak):
        raise InputError("The audio to write has samples that are NaN or infinite.")
    scaled_samples = np.rint(audio.samples * (FULL_SCALE_16_BIT / max(peak, 1.0)))
    pcm = np.minimum(scaled_samples, FULL_SCALE_16_BIT - 1).astype(np.int16)
    subtype = "PCM_16" if soundfile.check_format(container, "PCM_16") else None
    file = io.BytesIO()
    soundfile.write(file, pcm, audio.rate_hz, subtype, format=container)
    return file.getvalue()


def _check_size(
    path: Path, frame_count: int, channel_count: int, rate_hz: int, max_duration_s: float
) -> None:
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise InputError(
            f"{path}: its sampling rate is {rate_hz:,} Hz, and must be from {MIN_RATE_HZ:,} to "
            f"{MAX_RATE_HZ:,}. The file may be damaged."
        )
    if frame_count > max_duration_s * rate_hz:
        raise InputError(f"{path} lasts longer than the limit of {max_duration_s:g} s. Cut it.")
    if frame_count * channel_count > MAX_SAMPLES:
        raise InputError(f"{path}: the audio has more than {MAX_SAMPLES:,} samples. Split it into parts.")


def mix_to_mono(channels: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the mean of the channels, or the strongest channel if opposite polarities cancel the mean."""
    if channels.shape[1] == 1:
        return channels[:, 0]
    mean = channels @ np.full(channels.shape[1], 1 / channels.shape[1], np.float32)
    energies = np.einsum("tc,tc->c", channels, channels)
    if mean @ mean < 0.1 * energies.max() / channels.shape[1]:
        return np.ascontiguousarray(channels[:, energies.argmax()])
    return mean


def _decode_with_libsndfile(path: Path, max_duration_s: float) -> DecodedFile | None:
    """Return None for a file that libsndfile cannot read whole.

    That includes MP3: without a Xing header, it estimates the length from the first frame and stops there.
    """
    import soundfile

    if path.suffix.lower() == ".mp3":
        return None
    try:
        with soundfile.SoundFile(path) as file:
            if file.frames == UNKNOWN_LENGTH or file.subtype.startswith("MPEG"):
                return None
            _check_size(path, file.frames, file.channels, file.samplerate, max_duration_s)
            channels = file.read(file.frames, dtype="float32", always_2d=True)
            rate_hz, is_incomplete = file.samplerate, "lacks an end-of-stream bit" in file.extra_info
            declared_s = _get_declared_frames(path, file) / rate_hz
    except soundfile.SoundFileError, TypeError:  # soundfile raises TypeError for the suffix .raw
        return None
    truncation = _describe_truncation(len(channels) / rate_hz, declared_s, is_incomplete)
    return DecodedFile(channels, rate_hz, truncation)


def _get_declared_frames(path: Path, file: soundfile.SoundFile) -> int:
    """Return the frame count according to the header. `file.frames` is limited to what the file holds."""
    if file.format == "NIST":
        with path.open("rb") as raw_file:
            sample_count = SPHERE_SAMPLE_COUNT.search(raw_file.read(SPHERE_HEADER_BYTES))
        return int(sample_count[1]) if sample_count else file.frames
    log = file.extra_info
    match = DATA_OVERRUN.search(log)
    # The log omits the data chunk's overrun in these formats, and omits the chunk after long metadata.
    if not match and (file.format in ("W64", "RF64") or not re.search(r"(data|SSND) :", log)):
        match = FILE_OVERRUN.search(log)
    if not match or not 0 < int(match[2]) < int(match[1]) < MIN_PLACEHOLDER_BYTES:
        return file.frames
    return file.frames * int(match[1]) // int(match[2])


def _describe_truncation(duration_s: float, declared_s: float, is_incomplete: bool) -> str:
    if declared_s > duration_s:
        return f"the header declares {declared_s:.3f} s, but the file holds {duration_s:.3f} s."
    if is_incomplete:
        return f"the stream is incomplete or damaged, and {duration_s:.3f} s can be decoded."
    return ""


def _decode_with_ffmpeg(path: Path, max_duration_s: float) -> DecodedFile:
    """Decode MP3, M4A, WebM, video, and streams of unknown length."""
    import av

    blocks, frame_count, rate_hz, has_invalid_packet = [], 0, 0, False
    try:
        # An open file and no protocols: a playlist named .wav must not make FFmpeg fetch what it lists.
        with (
            path.open("rb") as file,
            av.open(file, "r", options={"protocol_whitelist": "none"}) as container,
        ):
            if not container.streams.audio:
                raise InputError(f"{path}: the file has no sound track.")
            resampler, declared_s = av.AudioResampler(format="flt"), _get_declared_duration(container)
            for packet in container.demux(audio=0):
                has_invalid_packet |= packet.is_corrupt
                try:
                    decoded_frames = packet.decode()
                except av.InvalidDataError:
                    has_invalid_packet = True
                    continue
                for frame in chain.from_iterable(map(resampler.resample, decoded_frames)):
                    blocks.append(frame.to_ndarray().reshape(frame.samples, -1))
                    frame_count, rate_hz = frame_count + frame.samples, frame.sample_rate
                    _check_size(path, frame_count, blocks[-1].shape[1], rate_hz, max_duration_s)
            if has_invalid_packet and not blocks:
                raise ValueError("no packet can be decoded")
    except (av.FFmpegError, OSError, ValueError) as error:
        cause = "it is damaged or is not audio" if path.stat().st_size else "it is empty"
        raise InputError(f"{path}: cannot read this file as audio: {cause}.") from error
    duration_s = frame_count / max(rate_hz, 1)
    if declared_s < duration_s + MAX_CODEC_PADDING_S:
        declared_s = duration_s
    channels = np.concatenate(blocks or [np.empty((0, 1))], dtype=np.float32)
    return DecodedFile(channels, rate_hz, _describe_truncation(duration_s, declared_s, has_invalid_packet))


def _get_declared_duration(container: Any) -> float:
    """Return the audio's duration in seconds according to the header, or 0 if FFmpeg only estimates it."""
    stream, format_name = container.streams.audio[0], container.format.name.split(",")[0]
    if format_name == "matroska" and len(container.streams) == 1:
        return (container.duration or 0) / 1e6
    # An MP3 stream has a start time, the encoder's delay, only if it has a Xing header.
    is_declared = format_name in ("flac", "mov") or (format_name == "mp3" and stream.start_time)
    return float(stream.duration * stream.time_base) if is_declared and stream.duration else 0.0
