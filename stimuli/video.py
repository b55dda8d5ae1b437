"""Writes frames and audio as an MP4 file that browsers can play: H.264 and AAC, with the index first."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from babblelab.stimuli.audio import Audio, resample_audio
from babblelab.stimuli.files import write_atomically

AUDIO_RATE_HZ = 44_100  # AAC supports only a few sample rates
H264_OPTIONS = {"preset": "superfast", "crf": "20", "threads": "1"}


def write_video(
    path: Path | str, frames: Iterable[NDArray[np.uint8]], frames_per_s: float, audio: Audio
) -> None:
    """Write an MP4 file atomically.

    Args:
        path: The output path.
        frames: RGB images (height, width, 3), all of one size. Only one is in memory at a time.
        frames_per_s: The frame rate.
        audio: The audio track, at any sample rate.

    Raises:
        ValueError: `frames` is empty.
    """
    frame_iterator = iter(frames)
    first_frame = next(frame_iterator, None)
    if first_frame is None:
        raise ValueError("frames is empty, but a video needs at least one frame.")
    samples = resample_audio(audio, AUDIO_RATE_HZ).samples
    frame_rate = Fraction(frames_per_s).limit_denominator(1001)
    with (
        write_atomically(Path(path)) as temporary_path,
        av.open(temporary_path, "w", format="mp4", options={"movflags": "+faststart"}) as container,
    ):
        video_stream = container.add_stream("libx264", frame_rate, dict(H264_OPTIONS))
        video_stream.cctx.height, video_stream.cctx.width = _pad_to_even_size(first_frame).shape[:2]
        video_stream.cctx.pix_fmt = "yuv420p"
        audio_stream = container.add_stream("aac", AUDIO_RATE_HZ, layout="mono")
        start_sample = 0
        for frame_count, frame in enumerate(chain([first_frame], frame_iterator), 1):
            video_frame = av.VideoFrame.from_ndarray(_pad_to_even_size(frame), format="rgb24")
            container.mux(video_stream.encode(video_frame))
            # Encoding each frame's audio with it interleaves the streams, so the muxer buffers nothing.
            end_sample = int(frame_count * AUDIO_RATE_HZ / frame_rate)
            container.mux(_encode_samples(audio_stream, samples[start_sample:end_sample], start_sample))
            start_sample = end_sample
        container.mux(_encode_samples(audio_stream, samples[start_sample:], start_sample))
        container.mux(video_stream.encode(None))
        container.mux(audio_stream.encode(None))


def _pad_to_even_size(frame: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Pad to an even height and width. Browsers require 4:2:0 chroma subsampling, which needs both."""
    return np.pad(frame, [(0, frame.shape[0] % 2), (0, frame.shape[1] % 2), (0, 0)], mode="edge")


def _encode_samples(
    stream: av.AudioStream, samples: NDArray[np.float32], start_sample: int
) -> list[av.Packet]:
    if not len(samples):
        return []
    frame = av.AudioFrame.from_ndarray(np.clip(samples, -1, 1).astype(np.float32)[None], "fltp", "mono")
    frame.sample_rate, frame.pts = AUDIO_RATE_HZ, start_sample
    return stream.encode(frame)
