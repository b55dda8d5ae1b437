import av
import numpy as np
import pytest
import soundfile
from matplotlib.figure import Figure

from babblelab.stimuli import audio as audio_module
from babblelab.stimuli.audio import Audio, decode_file, read_audio, write_audio
from babblelab.stimuli.checking import check
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.levels import (
    MAX_PEAK,
    equalise_levels,
    find_endpoints,
    measure_active_rms,
    measure_peak,
)
from babblelab.stimuli.spectrogram import compute_spectrogram_db, draw_spectrogram
from tests.stimuli.sounds import make_vowel


def assert_matches_vowel(audio):
    assert (audio.rate_hz, audio.samples.dtype, audio.samples.ndim) == (16000, np.float32, 1)
    assert measure_active_rms(audio) == pytest.approx(measure_active_rms(make_vowel()), rel=0.1)
    assert np.abs(np.fft.rfft(audio.samples, 16000)).argmax() == pytest.approx(120, abs=1)


@pytest.mark.parametrize(
    ("name", "rate_hz", "channels"),
    [("a.wav", 8000, 1), ("a.flac", 44100, 2), ("a.ogg", 22050, 6), ("a.mp3", 48000, 2)],
)
def test_read_audio_libsndfile_format_returns_mono(tmp_path, name, rate_hz, channels):
    soundfile.write(tmp_path / name, np.tile(make_vowel(rate_hz=rate_hz).samples[:, None], channels), rate_hz)
    assert_matches_vowel(read_audio(tmp_path / name, 16000))


@pytest.mark.parametrize(("name", "codec"), [("a.m4a", "aac"), ("a.mp4", "aac"), ("a.webm", "libopus")])
def test_read_audio_ffmpeg_format_returns_mono(tmp_path, name, codec):
    with av.open(tmp_path / name, "w") as container:
        stream = container.add_stream(codec, rate=48000, layout="stereo")
        frame = av.AudioFrame.from_ndarray(
            np.tile(make_vowel(rate_hz=48000).samples, (2, 1)), "fltp", "stereo"
        )
        frame.sample_rate = 48000
        container.mux([*stream.encode(frame), *stream.encode(None)])
    assert_matches_vowel(read_audio(tmp_path / name, 16000))


def test_read_audio_flac_without_length_returns_samples(tmp_path):
    write_audio(tmp_path / "a.flac", make_vowel())
    data = bytearray((tmp_path / "a.flac").read_bytes())
    data[22:26] = bytes(4)
    (tmp_path / "a.flac").write_bytes(data)
    assert_matches_vowel(read_audio(tmp_path / "a.flac"))


def test_read_audio_opposite_polarity_does_not_cancel(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.outer(make_vowel().samples, [1, -1]), 16000)
    assert_matches_vowel(read_audio(tmp_path / "a.wav"))


def test_read_audio_invalid_file_names_file_and_cause(tmp_path, monkeypatch):
    (tmp_path / "zero.wav").touch()
    (tmp_path / "text.wav").write_text("not a sound")
    (tmp_path / "video.raw").write_text("not a sound")
    soundfile.write(tmp_path / "none.wav", np.zeros(0), 16000)
    soundfile.write(tmp_path / "nan.wav", [0, np.nan], 16000, "FLOAT")
    soundfile.write(tmp_path / "long.wav", np.zeros(101), 16000)
    soundfile.write(tmp_path / "slow.wav", np.zeros(10), 1)
    monkeypatch.setattr(audio_module, "MAX_SAMPLES", 100)
    causes = {
        "zero": "empty",
        "video": "no sound track",
        "text": "not audio",
        "none": "no audio samples",
        "nan": "NaN",
        "slow": "rate is 1 Hz",
        "long": "more than 100",
    }
    for path in [*tmp_path.iterdir(), tmp_path / "gone.wav"]:
        with pytest.raises(InputError, match=f"{path.name}.*{causes.get(path.stem, 'no such')}"):
            read_audio(path)


def test_read_audio_playlist_is_rejected(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_audio("private.wav", make_vowel())
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile private.wav\n")
    with pytest.raises(InputError, match="not audio"):
        read_audio("list.wav")


def test_write_audio_over_full_scale_attenuates_and_round_trips(tmp_path):
    write_audio(tmp_path / "loud.wav", make_vowel(peak=2))
    audio = read_audio(tmp_path / "loud.wav")
    assert audio.samples == pytest.approx(make_vowel(peak=1).samples, abs=1e-4)
    write_audio(tmp_path / "again.flac", audio)
    assert np.array_equal(read_audio(tmp_path / "again.flac").samples, audio.samples)


def test_levels_with_silence_or_dc_offset_are_unchanged():
    padded_vowel = make_vowel(silence_s=2)
    assert measure_active_rms(padded_vowel) == pytest.approx(make_vowel(silence_s=0).samples.std(), rel=0.01)
    assert find_endpoints(Audio(padded_vowel.samples + 0.1, 16000)) == pytest.approx((2.0, 2.3))
    for length in 0, 100:
        silence = Audio(np.zeros(length, np.float32), 16000)
        assert (measure_active_rms(silence), find_endpoints(silence)) == (0, (0, 0))


def test_equalise_levels_with_high_peak_attenuates_all():
    peaky_clip = make_vowel(peak=0.05)
    peaky_clip.samples[4000] = 0.9
    clips = equalise_levels([make_vowel(peak=0.9), peaky_clip], rms=0.2)
    assert measure_active_rms(clips[0]) == pytest.approx(measure_active_rms(clips[1]), rel=1e-4)
    assert measure_peak(clips[1]) == pytest.approx(MAX_PEAK, rel=1e-4)


def test_spectrogram_of_tone_peaks_at_its_frequency():
    tone = Audio(np.sin(2 * np.pi * 3000 * np.arange(22050) / 44100).astype(np.float32), 44100)
    levels = compute_spectrogram_db(tone)
    assert levels.mean(axis=1).argmax() / (len(levels) - 1) == pytest.approx(3 / 8, abs=0.01)
    axes = Figure().subplots()
    draw_spectrogram(axes, tone)
    assert (axes.get_xlim(), axes.get_ylim()) == ((0, 0.5), (0, 8))


def make_noise_burst(rate_hz=44100):
    """Return 2 s whose first frames need a far higher bit rate than the rest."""
    samples = 0.1 * np.sin(np.arange(2 * rate_hz) * 0.05)
    samples[: rate_hz // 4] = np.random.default_rng(0).uniform(-0.3, 0.3, rate_hz // 4)
    return samples.astype(np.float32)


def encode_with_ffmpeg(path, samples, codec, options):
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, rate=48000, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
        frame.sample_rate = 48000
        container.mux([*stream.encode(frame), *stream.encode(None)])


@pytest.mark.parametrize("name", ["a.mp3", "misnamed.wav"])
@pytest.mark.parametrize("is_reversed", [False, True])
def test_decode_file_vbr_mp3_without_xing_header_reads_whole_file(tmp_path, name, is_reversed):
    samples = make_noise_burst()[:: -1 if is_reversed else 1]
    soundfile.write(tmp_path / "xing.mp3", samples, 44100, bitrate_mode="VARIABLE", compression_level=0.1)
    assert len(decode_file(tmp_path / "xing.mp3").channels) == len(samples)
    with av.open(tmp_path / "xing.mp3") as container:
        (tmp_path / name).write_bytes(b"".join(bytes(packet) for packet in container.demux() if packet.size))
    decoded = decode_file(tmp_path / name)
    assert (len(decoded.channels) / 44100, decoded.truncation) == (pytest.approx(2.04, abs=0.04), "")


@pytest.mark.parametrize(
    "container",
    ["WAV", "WAVEX", "RF64", "W64", "AIFF", "AU", "CAF", "NIST", "FLAC", "OGG", "MP3", "M4A", "WEBM"],
)
def test_check_truncated_file_reports_finding(tmp_path, container):
    samples = np.random.default_rng(0).normal(0, 0.05, 144_000).astype(np.float32)
    path = tmp_path / f"bad.{container.lower() if container in ('MP3', 'M4A', 'WEBM') else 'wav'}"
    if container == "M4A":
        encode_with_ffmpeg(path, samples, "aac", {"movflags": "+faststart"})
    elif container == "WEBM":
        encode_with_ffmpeg(path, samples, "libopus", {})
    else:
        soundfile.write(path, samples, 48000, format=container)
    assert check(tmp_path).findings == []
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    (finding,) = check(tmp_path).findings
    assert finding.kind == "truncated"
    assert container in ("OGG", "CAF") or "declares 3.0" in finding.message


def test_read_audio_truncated_wav_warns_but_streamed_wav_does_not(tmp_path, caplog):
    write_audio(tmp_path / "a.wav", make_vowel())
    data = bytearray((tmp_path / "a.wav").read_bytes())
    (tmp_path / "cut.wav").write_bytes(data[:-3200])
    data[4:8] = data[40:44] = b"\xff" * 4
    (tmp_path / "streamed.wav").write_bytes(data)
    assert (read_audio(tmp_path / "streamed.wav").duration_s, caplog.text) == (0.7, "")
    assert read_audio(tmp_path / "cut.wav").duration_s == 0.6
    assert "declares 0.700 s, but the file holds 0.600 s" in caplog.text
