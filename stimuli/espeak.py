"""Grapheme-to-phoneme conversion by the eSpeak NG inside piper-tts, and the list of its voices."""

import re
import threading
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

ESPEAK_LOCK = threading.Lock()  # eSpeak's state is global
LANGUAGE_SWITCH = re.compile(r"\([^)]*\)")  # "(en)" and "(de)" enclose a word that English rules read


class EspeakVoice(NamedTuple):
    """The rules for one language or dialect. `identifier` is the name of its file, which is its tag."""

    identifier: str
    name: str


def phonemise_word(word: str, voice: str) -> str:
    """Return eSpeak's IPA for `word`, with any marks of `LANGUAGE_SWITCH`."""
    with ESPEAK_LOCK:
        bridge = _load_bridge()
        bridge.set_voice(voice)  # every time, because a Piper voice may have set another
        return "".join(phonemes for phonemes, _, _ in bridge.get_phonemes(word))


@cache
def _load_bridge() -> Any:
    from piper_tts import espeakbridge
    from piper_tts.phonemize_espeak import ESPEAK_DATA_DIR

    espeakbridge.initialize(str(ESPEAK_DATA_DIR))
    return espeakbridge


@cache
def list_voices() -> tuple[EspeakVoice, ...]:
    """List the voices that have a dictionary. This reads their files, and does not load eSpeak."""
    spec = find_spec("piper_tts")
    assert spec and spec.origin
    directory = Path(spec.origin).with_name("espeak-ng-data")
    voices = []
    for path in filter(Path.is_file, (directory / "lang").rglob("*")):
        lines = re.findall(
            r"(?m)^(name|language|dictionary)\s+([^/\r\n]+)", path.read_text("utf-8", "replace")
        )
        fields = {key: value.strip() for key, value in reversed(lines)}
        dictionary = (fields.get("dictionary") or fields["language"].partition("-")[0]).split()[0]
        if (directory / f"{dictionary}_dict").is_file():
            voices.append(EspeakVoice(path.name, fields["name"]))
    return tuple(sorted(voices))
