"""The accuracy of G2P on a seeded sample of CMUdict: `python -m benchmarks.g2p`."""

import random

from rapidfuzz.distance import Levenshtein

from babblelab.stimuli.lexicon import Lexicon, load_dictionary, predict_phones
from babblelab.stimuli.phones import VOWELS, strip_stress

SAMPLE_SIZE = 3000


def main() -> None:
    lexicon = Lexicon()
    words = sorted(word for word in load_dictionary() if word.isalpha())
    random.Random(0).shuffle(words)
    monosyllables = [
        word
        for word in words
        if sum(phone in VOWELS for phone in strip_stress(lexicon.pronounce(word).phones)) == 1
    ]
    print("| Words | Count | Phone accuracy | Word accuracy |\n|---|---|---|---|")
    for name, sample in (("Any", words[:SAMPLE_SIZE]), ("One syllable", monosyllables[:SAMPLE_SIZE])):
        error_count = phone_count = exact_count = 0
        for word in sample:
            prediction = strip_stress(predict_phones(word))
            forms = map(strip_stress, lexicon.list_variants(word))
            distance, length = min((Levenshtein.distance(prediction, form), len(form)) for form in forms)
            error_count += distance
            phone_count += length
            exact_count += distance == 0
        phone_accuracy, word_accuracy = 1 - error_count / phone_count, exact_count / len(sample)
        print(f"| {name} | {len(sample):,} | {phone_accuracy:.1%} | {word_accuracy:.1%} |")


if __name__ == "__main__":
    main()
