"""Audio for the browser: WAV encoding, calibration noise, and the built-in words in `words/`."""
