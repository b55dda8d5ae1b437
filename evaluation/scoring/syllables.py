"""The matching of Mandarin responses, whose syllables are read in context and compared by position."""

from collections.abc import Sequence

from babblelab.evaluation.scoring.tones import align_syllables, compute_tone_accuracy
from babblelab.evaluation.scoring.transcription import PhoneticTranscription, WordTranscriber
from babblelab.evaluation.scoring.vocabulary import ScoringTarget, TargetVocabulary
from babblelab.stimuli.languages.mandarin import MandarinLexicon, is_character
from babblelab.stimuli.languages.pinyin import NO_TONE, TONES, split_at_tones
from babblelab.stimuli.phones import Phones


class SyllableTranscriber(WordTranscriber):
    """A `WordTranscriber` whose words are syllables with tones."""

    def __init__(self, vocabulary: TargetVocabulary, lexicon: MandarinLexicon) -> None:
        super().__init__(vocabulary)
        self._lexicon = lexicon

    def resolve_homophones(
        self, target: ScoringTarget, words: Sequence[PhoneticTranscription]
    ) -> list[PhoneticTranscription]:
        """Return one transcription per syllable, with the target's tone and spelling where they match."""
        spellings = [spelling for word in words for spelling in word.spelling.split()]
        variants = [options or ((),) for options in self._lexicon.list_variants_in_context(spellings)]
        target_words, target_syllables = target.text.split(), split_at_tones(target.phones)
        if len(target_words) != len(target_syllables):  # the table's phones have another number of syllables
            target_words = [""] * len(target_syllables)
        readings = dict(zip(target_words, target_syllables, strict=True))
        syllables = [
            _select_reading([*options, *filter(None, [readings.get(spelling)])], target_syllables)
            for spelling, options in zip(spellings, variants, strict=True)
        ]
        resolved_spellings, resolved_syllables = list(spellings), list(syllables)
        for target_index, index in align_syllables(target_syllables, syllables).items():
            target_word, expected = target_words[target_index], target_syllables[target_index]
            if spellings[index] == target_word:
                resolved_syllables[index] = expected
            elif syllables[index]:
                target_tones = self._list_tones(
                    target_words, target_syllables, target_index, spellings[index]
                )
                tones = self._list_tones(spellings, syllables, index, target_word)
                if NO_TONE not in tones | target_tones:
                    if tones.isdisjoint(target_tones):
                        continue
                    resolved_syllables[index] = (*syllables[index][:-1], expected[-1])
                if self._dialect.encode_phones(syllables[index]) == self._dialect.encode_phones(expected):
                    resolved_spellings[index] = target_word or spellings[index]
        return [
            self.build_transcription(spelling, [phones])
            for spelling, phones in zip(resolved_spellings, resolved_syllables, strict=True)
        ]

    def are_distinct(
        self, target_text: str, target_phones: str, response_text: str, response_phones: str
    ) -> bool:
        target, response = tuple(target_phones.split()), tuple(response_phones.split())
        has_other_length = len(split_at_tones(target)) != len(split_at_tones(response))
        return has_other_length or compute_tone_accuracy(target, response) < 1

    def _list_tones(
        self, words: Sequence[str], syllables: Sequence[Phones], index: int, other_word: str
    ) -> set[str]:
        """Return the tones with which a syllable matches `other_word`.

        Dictionaries disagree on which syllables are neutral. So between pinyin and a character, a neutral
        syllable that is not the first also matches the character's own tones.
        """
        tones = self._lexicon.list_accepted_tones(words, syllables, index)
        word = words[index]
        if index and TONES["5"] in tones and is_character(word) != is_character(other_word):
            character = word if is_character(word) else other_word
            tones |= {phones[-1] for phones in self._lexicon.list_variants_in_context([character])[0]}
        return tones


def _select_reading(readings: Sequence[Phones], target_syllables: Sequence[Phones]) -> Phones:
    """Return the first reading that is in the target, else the first with a target syllable's segments."""
    segments = {syllable[:-1] for syllable in target_syllables}
    return min(readings, key=lambda phones: (phones not in target_syllables, phones[:-1] not in segments))


def create_transcriber(vocabulary: TargetVocabulary) -> WordTranscriber:
    """Return the transcriber for the language of `vocabulary`."""
    if isinstance(vocabulary.lexicon, MandarinLexicon):
        return SyllableTranscriber(vocabulary, vocabulary.lexicon)
    return WordTranscriber(vocabulary)


def respell_pinyin(response_text: str, resolved_text: str) -> str:
    """Return the response in the target's script, so that only its wrong characters count as errors."""
    return " ".join(
        word if is_character(word) and is_character(resolved_word) else resolved_word
        for word, resolved_word in zip(response_text.split(), resolved_text.split(), strict=True)
    )
