"""CTC models, such as wav2vec 2.0, as a `SpeechRecogniser`. Only `network` imports torch and transformers."""
