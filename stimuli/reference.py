"""Synthetic reference speech from a Piper text-to-speech voice, for practice trials and templates.

Piper's voices were trained on read sentences and distort an isolated word. A word is therefore synthesised
after a carrier phrase and a pause, and cut out by the voice's own phone durations.
"""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import cast

import numpy as np

from babblelab.stimuli.audio import Audio, write_audio
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.espeak import ESPEAK_LOCK
from babblelab.stimuli.files import compute_checksum
from babblelab.stimuli.languages import get_language
from babblelab.stimuli.languages.base import IpaLanguage
from babblelab.stimuli.languages.protocol import Language, PronunciationLexicon
from babblelab.stimuli.languages.word_lists import LexiconSource, load_lexicon, load_lexicons
from babblelab.stimuli.levels import equalise_levels
from babblelab.stimuli.lexicon import Lexicon, predict_phones
from babblelab.stimuli.models import fetch_model_file
from babblelab.stimuli.phones import Phones, Pronunciation, to_ipa
from babblelab.stimuli.preparation.editing import trim_silence
from babblelab.stimuli.progress import track_progress
from babblelab.stimuli.sets import (
    FileNameAllocator,
    StimulusSet,
    create_set_directory,
    read_set,
    write_manifest,
    write_provenance,
)
from babblelab.stimuli.text import normalise_text
from babblelab.stimuli.word_entries import (
    Word,
    check_abbreviations,
    collect_words,
    get_spelling,
    log_pronunciations,
    pronounce_entry,
)

REPOSITORY = "rhasspy/piper-voices"
DEFAULT_VOICE = "en_US-john-medium"
DEFAULT_VOICES = {
    "en": DEFAULT_VOICE,
    "de": "de_DE-thorsten-medium",
    "es": "es_ES-davefx-medium",
    "es-419": "es_MX-ald-medium",
    "fr": "fr_FR-siwis-medium",
    "zh": "zh_CN-huayan-medium",
}
VOICE_NAME = re.compile(r"([a-z]{2,3}_[A-Z]{2})-(\w+)-(\w+)")
CARRIER_PHRASES = {"en": "He said,", "de": "Er sagte,", "es": "Él dijo,", "fr": "Il a dit,", "zh": "他说,"}
AO_WITHOUT_R = re.compile(r"AO(?=\d? (?!R|L))")
CONDITION = "synthetic_reference"
TRIM_MARGIN_S = 0.05
MAX_STIMULI = 20_000
MAX_CHARACTERS = 1000
PAUSE_PUNCTUATION = re.compile(r"[.,;:!?\u2013\u2014\u2026]|--")
DASH = re.compile(r"\s*(?:[\u2013\u2014]|--+| - )\s*")


def reference(
    words: Iterable[Word] | Word,
    out: Path | str,
    *,
    voice: Path | str | None = None,
    tokens: int = 1,
    seed: int = 0,
    lexicon: LexiconSource = None,
    language: str | None = None,
) -> StimulusSet:
    """Synthesise words or sentences with a text-to-speech voice. The same call gives the same audio.

    Args:
        words: One text or several. An entry may be a pair of a text and its phones, which are ARPAbet in
            English and otherwise IPA. The punctuation of a sentence sets its pauses and intonation. The
            voice cannot mark *focus*.
        out: A new or empty directory.
        voice: A voice of rhasspy/piper-voices, or an .onnx file with its .onnx.json beside it. Each fully
            supported language has a default.
        tokens: The number of tokens of each text.
        seed: The seed of the voice's noise.
        lexicon: A lexicon, or a file of additions to the default one.
        language: The language of `words`. The default is that of a named voice, or else English.

    Returns:
        The new set. Its condition is "synthetic_reference", and its speaker is the voice.

    Raises:
        InputError: A text is too long or has no phones, an abbreviation that is spelled out is not in
            capitals, the voice cannot be loaded or speaks another language, or `out` is not empty.
    """
    spoken_language = get_reference_language(language, voice)
    voice = voice or DEFAULT_VOICES.get(spoken_language.tag)
    if not voice:
        raise InputError(
            f"{spoken_language.name} has no default voice. Give one of {REPOSITORY} with --voice."
        )
    if isinstance(spoken_language, IpaLanguage):
        ipa_lexicon = load_lexicons(lexicon, [spoken_language])[spoken_language.tag]
        words = _collect_ipa_entries(words)
        pronunciations = [_resolve_ipa_entry(word, spoken_language, ipa_lexicon) for word in words]
    else:
        english_lexicon, words = load_lexicon(lexicon), collect_words(words)
        pronunciations = [_resolve_entry(word, english_lexicon) for word in words]
        single_words = [word for word in words if " " not in normalise_text(get_spelling(word))]
        check_abbreviations(single_words, english_lexicon)
    entries = list(dict.fromkeys((text, found.phones if found else None) for text, found in pronunciations))
    if not 1 <= len(entries) * tokens <= MAX_STIMULI:
        raise InputError(f"Ask for 1 to {MAX_STIMULI:,} stimuli, not {len(entries)} words x {tokens} tokens.")
    log_pronunciations((text, found) for text, found in pronunciations if found)
    with create_set_directory(Path(out)) as directory:
        synthesiser, file_names = PiperSynthesiser(str(voice), seed, spoken_language), FileNameAllocator()
        items = [(text, phones, token) for text, phones in entries for token in range(1, tokens + 1)]
        clips = [
            trim_silence(synthesiser.synthesise_text(text, phones), TRIM_MARGIN_S)
            for text, phones, _ in track_progress(items, "Synthesising", len(items))
        ]
        labels = {"condition": CONDITION, "speaker": synthesiser.name, "origin": "text-to-speech"}
        if isinstance(spoken_language, IpaLanguage):
            labels["language"] = spoken_language.tag
        rows = []
        for (text, phones, token), clip in zip(items, equalise_levels(clips), strict=True):
            file_name = file_names.allocate_name(spoken_language.normalise_text(text))
            write_audio(directory / file_name, clip, atomic=False)
            rows.append({"file": file_name, "text": text, "phones": phones, "token": token, **labels})
        write_manifest(directory, rows)
        details = {"voice": voice, "sha256": compute_checksum(synthesiser.model_path), "seed": seed}
        write_provenance(directory, "stimuli reference", details)
    return read_set(out)


def get_reference_language(language: str | None, voice: Path | str | None) -> Language:
    """Return `language`, or else the language in the name of `voice`, or else English."""
    match = VOICE_NAME.fullmatch(Path(voice or "").name.removesuffix(".onnx"))
    return get_language(language or (match[1] if match else None))


def _resolve_entry(entry: Word, lexicon: Lexicon) -> tuple[str, Pronunciation | None]:
    """Return the text and its phones. A sentence keeps its punctuation, and eSpeak finds its phones."""
    raw_text = _get_text(entry)
    text, pronunciation = pronounce_entry(entry, lexicon)
    if " " not in text or pronunciation.source == "user":
        return text, pronunciation
    if PAUSE_PUNCTUATION.search(raw_text):
        text = " ".join(raw_text.replace("*", "").split())
    return text, None


def _get_text(entry: Word) -> str:
    if len(text := get_spelling(entry)) > MAX_CHARACTERS:
        raise InputError(f"{text[:40]!r}... is longer than {MAX_CHARACTERS} characters. Split it.")
    return text


def _collect_ipa_entries(words: Iterable[Word] | Word) -> list[Word]:
    """Return `words` as a list. A tuple is one entry if its second item is phones with spaces or slashes."""
    match words:
        case str() | tuple((str(), None | tuple())):
            return [cast("Word", words)]
        case tuple((str(word), str(phones))) if re.fullmatch(r"[/[].*|(\S{1,3} )+\S{1,3}", phones):
            return [(word, phones)]
    return list(cast("Iterable[Word]", words))


def _resolve_ipa_entry(
    entry: Word, language: IpaLanguage, lexicon: PronunciationLexicon
) -> tuple[str, Pronunciation | None]:
    """Return the text as it was typed and its phones, or None for a sentence that the voice reads itself."""
    text = " ".join(_get_text(entry).replace("*", "").split())
    if not isinstance(entry, str) and entry[1]:
        transcription = entry[1] if isinstance(entry[1], str) else " ".join(entry[1])
        return text, Pronunciation(language.inventory.parse_phones(transcription), "user")
    pronunciation = lexicon.pronounce(text)
    return text, None if language.is_read_by_voice(text) and pronunciation.source != "user" else pronunciation


class PiperSynthesiser:
    """A Piper voice that can be given the phones of a word."""

    def __init__(self, name: str = DEFAULT_VOICE, seed: int = 0, language: Language | None = None) -> None:
        import onnx
        import onnxruntime
        from piper_tts import PiperConfig, PiperVoice
        from piper_tts.patch_voice_with_alignment import add_alignment_output

        self.model_path, config_path = _find_voice_files(name)
        self.name = Path(name).name.removesuffix(".onnx")
        onnxruntime.set_seed(seed)  # a session's random nodes read the seed when they are created
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        try:
            config = json.loads(config_path.read_text(encoding="utf-8"))
            network = onnx.load(self.model_path)
            if len(network.graph.output) == 1:
                add_alignment_output(network)
            session = onnxruntime.InferenceSession(
                network.SerializeToString(), options, ["CPUExecutionProvider"]
            )
            self._voice = PiperVoice(session, PiperConfig.from_dict(config))
        except Exception as error:  # the errors of onnx and onnxruntime have no common base
            raise InputError(
                f"{self.model_path} and {config_path.name} are not a Piper voice: {error}"
            ) from error
        self._language = get_language(language)
        voice_language = get_language(
            config.get("language", {}).get("code") or self._voice.config.espeak_voice
        )
        if voice_language.code != self._language.code:
            raise InputError(
                f"The voice {self.name} speaks {voice_language.name}, but the language is "
                f"{self._language.name}. Give a --voice and a --language that agree."
            )
        if self._voice.config.phoneme_type != "espeak":
            raise InputError(f"The voice {self.name} does not use eSpeak's phonemes. Give another --voice.")
        self._uses_british_symbols = self._voice.config.espeak_voice != "en-us"
        self._is_american = config.get("language", {}).get("code") == "en_US"

    def synthesise_text(self, text: str, phones: Phones | None = None) -> Audio:
        """Synthesise a random token of a normalised word or a sentence. `phones` override the spelling."""
        from piper_tts import SynthesisConfig

        phrase = (
            "" if " " in self._language.normalise_text(text) else CARRIER_PHRASES.get(self._language.code)
        )
        carrier = f"{self._phonemise_text(phrase).strip()} " if phrase else ""
        symbols = self._choose_symbols(text, phones).strip()
        full_stop = "" if symbols.endswith((".", "?", "!")) else "."
        symbol_ids = self._voice.phonemes_to_ids([*carrier, *symbols, *full_stop])
        config = SynthesisConfig(length_scale=1.15, noise_scale=0.3, noise_w_scale=0.2)  # slow, low variance
        samples, lengths = self._voice.phoneme_ids_to_audio(symbol_ids, config, include_alignments=True)
        # The start mark and each symbol are followed by a pad. The cut precedes the carrier's final space.
        start_index = int(np.sum(np.asarray(lengths)[: 2 * len(carrier)]))
        return Audio(np.asarray(samples, np.float32)[start_index:], self._voice.config.sample_rate)

    def _choose_symbols(self, text: str, phones: Phones | None) -> str:
        """Return IPA, preferring eSpeak's own transcription, on which the voice was trained, if it fits."""
        if phones is None:  # eSpeak spells out some words in capitals, and Piper has no symbol for a dash
            return self._phonemise_text(DASH.sub(", ", text.lower() if text.isupper() else text))
        if isinstance(self._language, IpaLanguage):
            return self._language.transcribe_for_voice(phones, self._phonemise_text(text))
        if self._uses_british_symbols and self._is_american and AO_WITHOUT_R.search(" ".join(phones)):
            # British symbols do not distinguish "hawed" from "hoard", and a rhotic voice would insert /r/.
            return to_ipa(tuple(AO_WITHOUT_R.sub("AA", " ".join(phones)).split()), british=True)
        if _matches_g2p(text, phones):
            return self._phonemise_text(text)
        return to_ipa(phones, self._uses_british_symbols)

    def _phonemise_text(self, text: str) -> str:
        with ESPEAK_LOCK:
            return " ".join("".join(sentence) for sentence in self._voice.phonemize(text))


def _matches_g2p(text: str, phones: Phones) -> bool:
    """Return whether eSpeak reads `text` as `phones`, ignoring the quality of reduced vowels."""
    try:
        predicted_phones = predict_phones(text)
    except InputError:
        return False
    return " ".join(predicted_phones).replace("IH0", "AH0") == " ".join(phones).replace("IH0", "AH0")


def _find_voice_files(name: str) -> tuple[Path, Path]:
    if match := VOICE_NAME.fullmatch(name):
        filename = f"{name.partition('_')[0]}/{'/'.join(match.groups())}/{name}.onnx"
        return fetch_model_file(REPOSITORY, filename), fetch_model_file(REPOSITORY, f"{filename}.json")
    if Path(name).is_file() and Path(f"{name}.json").is_file():
        return Path(name), Path(f"{name}.json")
    raise InputError(
        f"The voice {name!r} is neither the name of a Piper voice, such as {DEFAULT_VOICE}, "
        "nor an .onnx file with its .onnx.json beside it."
    )
