"""Whisper as a `SpeechRecogniser`. Only the `recogniser` module can be imported without loading torch."""

WINDOW_S = 30.0
LEADING_SILENCE_S = 0.2  # prepended to every clip
MAX_SINGLE_WINDOW_CLIP_S = WINDOW_S - LEADING_SILENCE_S
