"""Stimulus sets in other languages, and a pseudo-locale that is written from right to left."""

import re
import string

import numpy as np
import soundfile

from babblelab.app.translation.catalogues import format_catalogue, parse_catalogue, write_catalogue

RATE_HZ = 22_050
ARABIC_LETTERS = "".join(map(chr, [*range(0x0627, 0x063B), *range(0x0641, 0x0647)]))
PSEUDO_TABLE = str.maketrans(string.ascii_letters, 2 * ARABIC_LETTERS)


def write_text_set(directory, texts, duration_s=0.1, **columns):
    """Write a tone for each of `texts`, and a manifest. Each of `columns` is one cell, or a cell per text."""
    directory.mkdir(parents=True)
    rows = [["file", "text", *columns]]
    for index, text in enumerate(texts):
        time_s = np.arange(round(duration_s * RATE_HZ)) / RATE_HZ
        soundfile.write(
            directory / f"{index}.wav", 0.2 * np.cos(2 * np.pi * (500 + 200 * index) * time_s), RATE_HZ
        )
        rows.append(
            [
                f"{index}.wav",
                text,
                *(cell if isinstance(cell, str) else cell[index] for cell in columns.values()),
            ]
        )
    (directory / "manifest.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows), "utf-8")


def translate_to_pseudo(text):
    """Replace every Latin letter outside a placeholder with an Arabic one."""
    return re.sub(r"\{\w+\}|(\w+)", lambda match: (match[1] or "").translate(PSEUDO_TABLE) or match[0], text)


def write_pseudo_catalogue(path, language="ar"):
    """Fill in the template of `language`, as a translator would. Each plural form ends with its index."""
    write_catalogue(language, path)
    catalogue = parse_catalogue(path.read_text("utf-8"))
    for message in (message for message in catalogue if message.id):
        if message.pluralizable:
            message.string = [
                f"{translate_to_pseudo(message.id[1])} #{index}" for index in range(catalogue.num_plurals)
            ]
        else:
            message.string = translate_to_pseudo(message.id)
    path.write_bytes(format_catalogue(catalogue))
