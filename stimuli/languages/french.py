"""The French of France. Words have their citation forms, without liaison. Vowel length is not contrastive."""

# ruff: noqa: RUF001

from collections.abc import Mapping

from babblelab.stimuli.languages.base import IpaLanguage, parse_exceptions
from babblelab.stimuli.languages.ipa import IpaInventory
from babblelab.stimuli.languages.numbers import NumberFormat

SEGMENTS = "p b t d k ɡ f v s z ʃ ʒ m n ɲ ŋ l ʁ j ɥ w i y e ɛ ø œ ə a o ɔ u ɛ̃ œ̃ ɑ̃ ɔ̃"
REWRITES = [
    ("əʊ", "o"),
    ("eɪ", "ɛ"),
    ("aɪ", "aj"),
    ("[ːʲʔh]", ""),
    ("[rɾʀɹχ]", "ʁ"),
    ("ɑ(?!\u0303)|æ|ɐ", "a"),
    ("a\u0303", "ɑ\u0303"),
    ("o\u0303", "ɔ\u0303"),
    ("ɪ", "i"),
    ("ʊ", "u"),
    ("ɒ", "ɔ"),
    ("[ʌɜ]", "œ"),
    ("y(?=ˈ?[iaɑeɛøœ])", "ɥ"),
    ("nj", "ɲ"),
]
# Each elided form, with its phones and its full forms.
ELISIONS = {
    "c'": ("s", "ce"), "d'": ("d", "de"), "j'": ("ʒ", "je"), "l'": ("l", "le la"), "m'": ("m", "me"),
    "n'": ("n", "ne"), "s'": ("s", "se si"), "t'": ("t", "te tu"), "qu'": ("k", "que"),
    "jusqu'": ("ʒysk", "jusque"), "lorsqu'": ("lɔʁsk", "lorsque"), "puisqu'": ("pɥisk", "puisque"),
    "quoiqu'": ("kwak", "quoique"),
}  # fmt: skip
ELIDED_FORM = "|".join(ELISIONS)
# Words that eSpeak misreads, and homographs, of which it gives only one reading.
EXCEPTIONS = """
    y=i est=ɛ|ɛst as=a|as fils=fis|fil plus=ply|plys tous=tus|tu sens=sɑ̃s|sɑ̃ vis=vis|vi lis=li|lis os=ɔs|o
    dix=dis|di six=sis|si but=byt|by bus=bys|by fier=fjɛʁ|fje oh,ho=o do,dos=do
    laid,laids=lɛ porc,porcs=pɔʁ
    respect=ʁɛspˈɛ aspect,aspects=aspˈɛ suspect,suspects=syspˈɛ|syspˈɛkt amer,amers=amˈɛʁ bruns=bʁœ̃
    fosse,fosses=fos laps=laps chips=ʃips atlas=atlˈas alias=aljˈas cosmos=kɔsmˈos métis=metˈis
    abbaye,abbayes=abeˈi délai,délais=delˈɛ vécut=vekˈy dûment=dymˈɑ̃ jury,jurys=ʒyʁˈi ressens=ʁəsˈɑ̃
    parking,parkings=paʁkˈiŋ pizza,pizzas=pidzˈa poker=pɔkˈɛʁ joker=ʒɔkˈɛʁ leader,leaders=lidˈœʁ surf=sœʁf
    hall=ol jeans=dʒin quartz=kwaʁts diesel=djezˈɛl veto=vetˈo wallon=walˈɔ̃ tomes=tɔm pull,pulls=pyl
    emprunts=ɑ̃pʁˈœ̃ express=ɛkspʁˈɛs méthane=metˈan joug=ʒu marc=maʁk|maʁ mythes=mit crucifix=kʁysifˈi
    raz=ʁa coud,couds=ku seing=sɛ̃ voeu=vø soûl=su ai=e|ɛ gai,gais=ɡɛ|ɡe geai,geais=ʒɛ rai=ʁɛ mais=mɛ|me
    les=le|lɛ des=de|dɛ mes=me|mɛ tes=te|tɛ ces,ses=se|sɛ
"""
CODA = r"(?: [^ aeiouyøœəɛɔɑˈ])+$"
# In a closed final syllable, eSpeak often has the wrong one of o and ɔ, or of ø and œ.
PHONE_RULES = [
    (r"o(?![mn]e|s|o)(?<!oo)(?:[b-df-hj-np-tv-xz]|[gq]u)+(?:es?|ent)?$", f"o(?={CODA})", "ɔ"),
    ("", "ɔ(?= z$)", "o"),
    (r"eu(?:[bfgnprv]|il)[b-df-hj-np-tv-xz]*(?:es?|ent)?$", f"ø(?={CODA})", "œ"),
    ("", "b(?= [st])", "p"),
]
NUMBER_FORMAT = NumberFormat(
    locales=("fr", "fr_BE", "fr_CH"),
    group_separators=" .'",
    decimal_separators=",",
    decimal_words="virgule|point",
    ordinal_suffix=r"(?:er|[eè]?re|e|è|i?[eè]me|nde?)s?\b",
    time_formats="{hour} heures {minute}|{hour} heure {minute}",
    percent_formats="{number} pour cent",
    symbols={"&": "et", "%": "pour cent", "°": "degrés|degré", "-": "moins", "€": "euros|euro",
             "$": "dollars|dollar", "£": "livres|livre", "¥": "yens", "¢": "centimes|centime"},
    units={"m": "mètres|mètre", "cm": "centimètres|centimètre", "g": "grammes|gramme", "l": "litres|litre",
           "h": "heures|heure", "min": "minutes|minute"},
    variants=(("^deuxième", "second"), ("^second$", "seconde")),
)  # fmt: skip


class French(IpaLanguage):
    """French, in which an elided form such as l' is a word, and accents may be omitted."""

    tag, name, voice, word_list = "fr", "French", "fr", "fr"
    ipa = IpaInventory(SEGMENTS, REWRITES, {"brun-brin": ("œ̃", "ɛ̃"), "fée-fait": ("ɛ(?!\u0303)", "e")})
    number_format = NUMBER_FORMAT
    abbreviations: Mapping[str, str] = {
        "m": "monsieur", "mr": "monsieur", "mme": "madame", "mlle": "mademoiselle", "dr": "docteur",
        "st": "saint", "ste": "sainte", "etc": "et cetera", "km": "kilomètres|kilomètre",
        "kg": "kilos|kilo|kilogrammes",
    }  # fmt: skip
    exceptions: Mapping[str, str] = parse_exceptions(EXCEPTIONS) | {
        form: ipa for form, (ipa, _) in ELISIONS.items()
    }
    plain_spellings: Mapping[str, str] = dict(zip("àâçéèêëîïôùûüÿ", "aaceeeeiiouuuy", strict=True))
    phone_rules = PHONE_RULES
    espeak_symbols: Mapping[str, str] = {"ɥ": "y"}
    methods = (
        "Case and punctuation were ignored, digits matched their number words, an elided form such as l' "
        "was a word, and an accent could be omitted unless that spelled another word. Phones came from the "
        "French rules of eSpeak NG, with corrections, and without liaison or vowel length."
    )

    def normalise_text(self, text: str) -> str:
        return super().normalise_text(text).replace("' ", "'")

    def clean_text(self, text: str) -> str:
        return super().clean_text(text).replace("œ", "oe").replace("æ", "ae")

    def expand_contraction(self, word: str) -> tuple[str, ...]:
        return tuple(ELISIONS[word][1].split()) if word in ELISIONS else ()

    def _get_word_pattern(self) -> str:
        return f"{ELIDED_FORM}|{super()._get_word_pattern()}"
