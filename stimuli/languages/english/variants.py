"""Spellings of the same English word: British and American, with and without an apostrophe or an accent.

british_spellings.csv is derived from the English text normaliser of OpenAI's Whisper (MIT licence).
"""

import csv
import unicodedata
from functools import cache, lru_cache
from pathlib import Path

BRITISH_SPELLINGS_PATH = Path(__file__).with_name("british_spellings.csv")
MAX_CACHED_WORDS = 200_000
# Without its apostrophe, each of these is a common word with another pronunciation.
APOSTROPHE_HETERONYMS = frozenset({"we'll", "we're", "we'd", "he'll", "she'll", "she'd", "i'll", "who're"})
SUFFIX_EXPANSIONS = {
    "n't": ("not",),
    "'s": ("is", "has"),
    "'d": ("would", "had"),
    "'ll": ("will", "shall"),
    "'re": ("are",),
    "'ve": ("have",),
    "'m": ("am",),
}
IRREGULAR_EXPANSIONS = {
    "can't": ("can not",),
    "cannot": ("can not",),
    "won't": ("will not",),
    "shan't": ("shall not",),
    "ain't": (),
    "let's": ("let us",),
    "y'all": ("you all",),
    "gonna": ("going to",),
    "wanna": ("want to",),
    "gotta": ("got to",),
}
CONTRACTIONS_TEXT = """
    i'm i've i'd you're you've you'd you'll he's he'd she's it's it'd it'll we've they're they've they'd
    they'll that's that'd that'll there's there'd there'll here's what's what're what'll who's who'd who'll
    who've where's when's why's how's let's isn't aren't wasn't weren't don't doesn't didn't hasn't haven't
    hadn't can't couldn't won't wouldn't shan't shouldn't mustn't mightn't needn't ain't could've would've
    should've might've must've y'all o'clock
"""
CONTRACTIONS_BY_LETTERS = {word.replace("'", ""): word for word in CONTRACTIONS_TEXT.split()}
# Words and names that English writes with or without accents. rosé and exposé are absent, because rose and
# expose are other words.
LOANWORDS_TEXT = """
    à adiós aperçu apéritif appliqué après attaché barège béarnaise béchamel bête blasé brûlée
    café canapé château châteaux cliché clichéd clientèle communiqué confrère consommé coöperate
    coöperation coördinate cortège coupé crèche crème crêpe croûton crudités daïs débâcle débris début
    débutante décolleté décor déjà dénouement dépôt derrière détente diamanté discothèque divorcé divorcée
    doppelgänger éclair éclat élan élite émigré entrée entrepôt épée étude façade fête fiancé fiancée flambé
    frappé fräulein führer garçon glacé gâteau gruyère habitué hôtel ingénue jalapeño latté macramé
    maître mañana manqué matinée mêlée melée ménage métier mélange moiré naïf naïve naïvely naïveté naïvety
    naiveté née négligée negligée niçoise noël olé outré mâché passé pâté pâtisserie piña piñata
    précis première protégé protégée purée puréed recherché reëlect reënter régime résumé resumé risqué
    rôle roué sauté sautéed séance señor señora señorita smörgåsbord soirée soufflé soupçon touché toupée
    über vicuña voilà açaí pokémon niño niña
    andré beyoncé björk bogotá brontë cancún chloé chloë citroën françois gödel josé maría méxico montréal
    nestlé perú québec rené renée são zoë zürich
"""
LOANWORDS = frozenset(LOANWORDS_TEXT.split())


def strip_accents(text: str) -> str:
    """Return `text` without combining marks."""
    return "".join(char for char in unicodedata.normalize("NFD", text) if not unicodedata.combining(char))


def remove_loan_accents(word: str) -> str:
    """Return `word` without accents if it is an English loanword or its plural, and otherwise unchanged."""
    is_loanword = word in LOANWORDS or word.removesuffix("s").removesuffix("'") in LOANWORDS
    return strip_accents(word) if is_loanword else word


def has_accent_mismatch(first_text: str, second_text: str) -> bool:
    """Check whether a word of one text is in the other only with different accents (schön, schon)."""
    if first_text.isascii() and second_text.isascii():
        return False
    first_words, second_words = set(first_text.split()), set(second_text.split())
    stripped_words = set(map(strip_accents, first_words - second_words))
    return not stripped_words.isdisjoint(map(strip_accents, second_words - first_words))


@cache
def load_american_spellings() -> dict[str, str]:
    """Load the American spelling of each British one."""
    with BRITISH_SPELLINGS_PATH.open(encoding="utf-8", newline="") as file:
        return {row["british"]: row["american"] for row in csv.DictReader(file)}


@lru_cache(maxsize=MAX_CACHED_WORDS)
def compute_spelling_key(word: str) -> str:
    """Return a key that all spellings of `word` share: its American spelling, without apostrophes."""
    if word in APOSTROPHE_HETERONYMS:
        return word
    spellings = load_american_spellings()
    stem, _, ending = word.partition("'")
    letters = spellings.get(stem, stem) + ending.replace("'", "")
    return spellings.get(letters, letters)


@lru_cache(maxsize=MAX_CACHED_WORDS)
def expand_contraction(word: str) -> tuple[str, ...]:
    """Return the expansions of `word`, or none if it is not a contraction. Its apostrophe may be missing."""
    word = CONTRACTIONS_BY_LETTERS.get(word, word)
    if word in IRREGULAR_EXPANSIONS:
        return IRREGULAR_EXPANSIONS[word]
    for suffix, expansions in SUFFIX_EXPANSIONS.items():
        if word.endswith(suffix) and (stem := word.removesuffix(suffix)):
            stems = (stem, *(expand_contraction(stem) if "'" in stem else ()))
            return tuple(f"{stem} {expansion}" for stem in stems for expansion in expansions)
    return ()
