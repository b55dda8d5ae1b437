"""Reusing the motor parameters of learned tokens, called donors, in new words and phrases.

Each phone has one donor: the token in which the same phone has the most similar context. Between two words in
isolation, its parameters are copied. Where the donor or the new token is connected speech, their contexts
have different priors. The phone then starts from its own prior, and adds the donor's deviation from the
donor's prior. Timing and laryngeal parameters are specific to a context, so only the tract shape is
transferred between different ones.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from babblelab.learner.controls import TRACT_CONTROLS
from babblelab.learner.gesture_file import GestureRecord
from babblelab.learner.motor.parameters import LARYNGEAL_SUFFIXES, NamedParameters
from babblelab.learner.motor.plan import MotorModel, MotorPlan
from babblelab.learner.motor.prosody import Prosody
from babblelab.learner.motor.repertoire import Repertoire
from babblelab.learner.motor.segments import Segment, build_phrase_segments, build_segments
from babblelab.learner.speakers.speaker import Speaker
from babblelab.stimuli.phones import VOWELS

SHAPE_SUFFIXES = tuple(f" {control}" for control in TRACT_CONTROLS)
PLACEHOLDER_DURATION_S = 0.1  # a prior depends on the phones of a phrase, but not on its timing


class _PhoneContext(NamedTuple):
    """A phone between its neighbours, without stress marks. A pause is the empty string."""

    left: str
    phone: str
    right: str
    is_reduced: bool  # a schwa or a flap, which has a tract shape of its own
    is_stressed: bool
    role: str  # empty in a word in isolation
    is_word_initial: bool


class _DonorPhone(NamedTuple):
    context: _PhoneContext
    donor_index: int
    phone_index: int


class DonorIndex:
    """The phones of learned tokens, by symbol.

    Args:
        donors: The gestures of the tokens.
        speaker: Their speaker.
        repertoire: The priors from which deviations are measured, and to which they are added.
    """

    def __init__(self, donors: Sequence[GestureRecord], speaker: Speaker, repertoire: Repertoire) -> None:
        self._donors, self._speaker, self._repertoire = donors, speaker, repertoire
        self._donor_priors: dict[int, NamedParameters] = {}
        self._phones: dict[str, list[_DonorPhone]] = defaultdict(list)
        for donor_index, donor in enumerate(donors):
            contexts = _list_contexts(_list_phrase_segments(donor))
            for phone_index, context in enumerate(contexts[: len(donor.skill.phones)]):
                self._phones[context.phone].append(_DonorPhone(context, donor_index, phone_index))

    def __contains__(self, phone: str) -> bool:
        """Return whether any donor has `phone`, which has no stress mark."""
        return phone in self._phones

    def build_parameters(self, plans: Sequence[MotorPlan], text: str, token_number: int) -> NamedParameters:
        """Return the parameters of a word's plan, or of an utterance's plans in sequence.

        The voice comes from the donor of the first vowel. A phone without a donor keeps its prior.
        """
        prior, contexts = self._compute_prior(plans), _list_contexts(plan.segments for plan in plans)
        is_connected = plans[0].motor_model.prosody is not None
        phones, voice = list(prior.phones), None
        for index, context in enumerate(contexts):
            if context.phone not in self:
                continue
            source = self._select_donor(context, index, text if is_connected else None, token_number)
            donor = self._donors[source.donor_index]
            values, voice_values = donor.skill.phones[source.phone_index], donor.skill.word
            if is_connected or donor.words:
                donor_prior = self._get_donor_prior(source.donor_index)
                values = {
                    name: values[name] for name in values if _is_transferable(name, source.context, context)
                }
                phones[index] = _add_deviations(phones[index], values, donor_prior.phones[source.phone_index])
                voice_values = _add_deviations(prior.word, voice_values, donor_prior.word)
            else:
                # Laryngeal parameters depend on whether the phone is one of the first two in its word.
                omitted_suffixes = LARYNGEAL_SUFFIXES if (source.phone_index <= 1) != (index <= 1) else ()
                phones[index] = {name: values[name] for name in values if not name.endswith(omitted_suffixes)}
            if voice is None and context.phone in VOWELS:
                voice = voice_values
        return NamedParameters(prior.word if voice is None else voice, phones)

    def _select_donor(
        self, context: _PhoneContext, phone_index: int, utterance_text: str | None, token_number: int
    ) -> _DonorPhone:
        """Return the donor in which a phone has the most similar context. The loss breaks ties.

        An utterance prefers a token of its own text. A word in isolation, whose `utterance_text` is None,
        prefers other such words. A consonant is learned for the vowel that follows it, so a vowel then
        prefers the same preceding phone, and a consonant the same following one.
        """

        def compute_similarity(candidate: _DonorPhone) -> tuple[float, ...]:
            donor, other = self._donors[candidate.donor_index], candidate.context
            if utterance_text is None:
                is_preferred = not donor.words
            else:
                is_preferred = (donor.text, candidate.phone_index) == (utterance_text, phone_index)
            return (
                is_preferred,
                other.is_reduced == context.is_reduced or not (utterance_text or donor.words),
                other.left == context.left if context.phone in VOWELS else other.right == context.right,
                (other.right in VOWELS) == (context.right in VOWELS),
                (other.left, other.right) == (context.left, context.right),
                utterance_text is not None and other == context,
                donor.learning.get("token") == token_number,
                -float(donor.learning.get("loss", 0)),
            )

        return max(self._phones[context.phone], key=compute_similarity)

    def _get_donor_prior(self, donor_index: int) -> NamedParameters:
        if donor_index not in self._donor_priors:
            donor, plans = self._donors[donor_index], []
            for segments in _list_phrase_segments(donor):
                phone_count = segments[-1].position + 1
                prosody = Prosody([PLACEHOLDER_DURATION_S] * phone_count, [], [], [1.0] * phone_count)
                motor_model = MotorModel(donor.skill.motor, prosody=prosody if donor.words else None)
                plans.append(MotorPlan(segments, self._speaker, motor_model))
            self._donor_priors[donor_index] = self._compute_prior(plans)
        return self._donor_priors[donor_index]

    def _compute_prior(self, plans: Sequence[MotorPlan]) -> NamedParameters:
        parts = [
            plan.build_named_parameters(self._repertoire.build_search_space(plan).start) for plan in plans
        ]
        return NamedParameters(parts[0].word, [phone for part in parts for phone in part.phones])


def _list_phrase_segments(record: GestureRecord) -> list[Sequence[Segment]]:
    phrases: list[Sequence[Segment]] = [build_phrase_segments(words) for words in record.list_phrases()]
    return phrases or [build_segments(record.text, tuple(record.phones.split()))]


def _list_contexts(phrases: Iterable[Sequence[Segment]]) -> list[_PhoneContext]:
    return [context for segments in phrases for context in _iterate_contexts(segments)]


def _iterate_contexts(segments: Sequence[Segment]) -> Iterator[_PhoneContext]:
    phone_segments = list({segment.position: segment for segment in segments}.values())
    symbols = ["", *(segment.phone for segment in phone_segments), ""]
    for left, segment, right in zip(symbols, phone_segments, symbols[2:], strict=False):
        is_reduced = segment.is_flap or (segment.phone == "AH" and not segment.stressed)
        yield _PhoneContext(
            left, segment.phone, right, is_reduced, segment.stressed, segment.role, segment.is_word_initial
        )


def _is_transferable(name: str, source: _PhoneContext, destination: _PhoneContext) -> bool:
    return source == destination or (
        source.is_reduced == destination.is_reduced and name.endswith(SHAPE_SUFFIXES)
    )


def _add_deviations(
    prior: Mapping[str, float], donor_values: Mapping[str, float], donor_prior: Mapping[str, float]
) -> dict[str, float]:
    shared_names = donor_values.keys() & donor_prior.keys()
    return {
        name: mean + (donor_values[name] - donor_prior[name] if name in shared_names else 0)
        for name, mean in prior.items()
    }
