"""Synthetic MRI videos, for tests and benchmarks."""

import av
import numpy as np


def write_scan(path, size_px=84, frame_count=60, brightness=160):
    """Write a video of a bright rectangle that moves vertically."""
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 83, width=size_px, height=size_px)
        for index in range(frame_count):
            image, top = np.zeros((size_px, size_px), np.uint8), 24 + index % 12
            image[top : top + 25, 15:65] = brightness
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="gray")))
        container.mux(stream.encode(None))
