"""MP4 output."""

import av
import numpy as np
import pytest

from babblelab.stimuli.audio import Audio
from babblelab.stimuli.video import write_video


def test_write_video_odd_frame_size_is_browser_compatible(tmp_path):
    path = tmp_path / "video.mp4"
    images = (np.full((31, 45, 3), 20 * index, np.uint8) for index in range(10))
    write_video(path, images, 12.5, Audio(np.zeros(12_800, np.float32), 16_000))
    with av.open(path) as container:
        assert [stream.codec_context.name for stream in container.streams] == ["h264", "aac"]
        frames = list(container.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(10) / 12.5)
    assert frames[0].format.name == "yuv420p"
    content = path.read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")
