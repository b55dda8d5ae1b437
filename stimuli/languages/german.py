"""Standard German. Vowel length is phonemic, final obstruents are voiceless, and every r is one phoneme."""

# ruff: noqa: RUF001

import re
from collections.abc import Mapping

from babblelab.stimuli.languages.base import IpaLanguage, parse_exceptions
from babblelab.stimuli.languages.ipa import IpaInventory
from babblelab.stimuli.languages.numbers import NumberFormat

SEGMENTS = """
    p b t d k ɡ pf ts tʃ dʒ f v s z ʃ ʒ ç x h m n ŋ l ʁ j
    iː ɪ yː ʏ eː ɛ ɛː øː œ aː a oː ɔ uː ʊ ə ɐ aɪ aʊ ɔʏ
"""
REWRITES = [
    ("ɐ\u032f|(?<=[ʊːaɛɪɔœʏ])ɐ(?=.)|[rɾʀɹ]", "ʁ"),
    ("([nlm])[\u0329\u030d]", r"ə\1"),
    ("[iɪ]\u032f(?=[^ ])(?<![aɔ]..)", "j"),
    ("[ʔʰʲ\u032f\u0325\u030a]", ""),
    ("ɔ[øɪy]|oɪ", "ɔʏ"),
    ("əʊ", "oː"),
    ("eɪ", "eː"),
    ("ɜː", "œʁ"),
    ("ɜ|əʁ$", "ɐ"),
    ("[ɑʌ]", "a"),
    ("ɒ", "ɔ"),
    ("χ", "x"),
    ("w", "v"),
    ("([iyeøou])(?![ː\u0303])", r"\1ː"),  # eSpeak is inconsistent about the length of unstressed tense vowels
]
# Words that eSpeak misreads, and homographs, of which it gives only one reading.
EXCEPTIONS = """
    der=deːʁ er=eːʁ vor=foːʁ vorm=foːʁm werden=vˈeːʁdən weg=vɛk|veːk sucht=zuːxt|zʊxt bucht=bʊxt|buːxt
    drin=dʁɪn tust=tuːst brach=bʁaːx wuchs=vuːks vieh=fiː verse=fˈɛʁzə versen=fˈɛʁzən vetter=fˈɛtɐ
    vettern=fˈɛtɐn verb=vɛʁp vergesse=fɛʁɡˈɛsə lache=lˈaxə solchen=zˈɔlçən namens=nˈaːməns
    daher=daːhˈeːʁ hierher=hiːʁhˈeːʁ nachher=naːxhˈeːʁ hiervon=hˈiːʁfɔn angel=ˈaŋəl hotel=hoːtˈɛl
    rakete=ʁakˈeːtə club,klub=klʊp clown=klaʊn chaos=kˈaːɔs charme=ʃaʁm genie=ʒeːnˈiː etage=eːtˈaːʒə
    garage=ɡaʁˈaːʒə orange=oːʁˈaŋʒə party=pˈaʁtiː handy=hˈɛndiː fan=fɛn fans=fɛns pop=pɔp bit=bɪt abt=apt
    kap=kap aktie=ˈaktsjə psyche=psˈyːçə mythos=mˈyːtɔs gibt's=ɡiːpts
    gans=ɡans|ɡants ganz=ɡants|ɡans blog=blɔk korps=koːʁ lax=laks seen=zˈeːən|zeːn gebet=ɡəbˈeːt
    beere=bˈeːʁə beeren=bˈeːʁən mythen=mˈyːtən widerstand=vˈiːdɐʃtant
"""
VERB_SUFFIX = "s?t(?:e[mnrst]?|est)?$"
# eSpeak infers a vowel's length from the following consonants, and is wrong for these stems. Each pattern
# ends at the vowel. It is marked as long with an h, or as short by doubling the next consonant.
LONG_VOWELS = re.compile(
    r"[aouäöü](?<![aeouä].)(?=ß)|a(?<!aa)(?=[bdfgs]el[ns]?$)|(?:hö|nä)(?=chst)|blu(?=me)|(?:tu|flu)(?=ch$)"
    rf"|(?:(?:hö|klä|stö|spü)(?=r)|lö(?=s)|(?:ru|schlä)(?=f)|pla(?=n)|ho(?=l))(?=.{VERB_SUFFIX})"
    r"|^a(?=[dt][lm]e)|^e(?=dle)|^ü(?=ble)|^ba(?=rt$)|^ha(?=rz$)|ma(?=gisch|gd$)"
    r"|^z?a(?=rt(?:e[mnrs]?)?$)|^we(?=rt|gen?$)|wü(?=st)|(?:bl|^b|^m)u(?=sen?$)|^mu(?=s$)|gna(?=de)|sta(?=pel)"
    r"|blä(?=st)|trö(?=st)|^le(?=st$)|^pro(?=st$)|(?:lü|re|se)(?=g[ln]e)|^spa(?=rt$)"
)
SHORT_VOWELS = re.compile(
    r"((?:^ha|^fe|pu)(?=ls$)|(?:ku|^ma)(?=rs$)|(?:wu|du|fo|fö|fü|^ho)(?=rst)|(?:kü|gu)(?=nste)|(?:zi|^ha)(?=ns$)"
    r"|(?:mü|mo|po|^e|ha)(?=[lmn]ster)|(?:ki|^a|schna)(?=rche))(.)"
)
KS_STEMS = r"(?:w[aäe]|f[uü]|[bl]ü|^(?:[dls]?a|fla|lu|o|se))chs(?!ch|am)"  # elsewhere, s is a suffix
PHONE_RULES = [
    (KS_STEMS, "[xç] [sz]", "k s"),
    (f"^(?!.*{KS_STEMS}).*(?:ie|ei|ö|ä|r)chs", "k s", "ç s"),
    ("", "n(?= k)", "ŋ"),
    *(
        ("", f"(?<![^ ]){voiced}(?=$| [ptkfsʃ])", voiceless)
        for voiced, voiceless in zip("zbdɡv", "sptkf", strict=True)
    ),
    ("lt", "l l", "l"),
    ("^gn", "^ɡ ə", "ɡ"),
]
NUMBER_FORMAT = NumberFormat(
    locales=("de",),
    group_separators=". '",
    decimal_separators=",",
    decimal_words="komma|punkt",
    ordinal_suffix=r"\.(?!\d)|s?te[mnrs]?\b",
    time_formats="{hour} uhr {minute}|{hour} {minute}",
    percent_formats="{number} prozent",
    symbols={"&": "und", "%": "prozent", "°": "grad", "-": "minus", "€": "euro", "$": "dollar", "£": "pfund",
             "¥": "yen", "¢": "cent"},
    units={"m": "meter", "cm": "zentimeter", "mm": "millimeter", "g": "gramm", "l": "liter",
           "h": "stunden|uhr", "min": "minuten|minute", "c": "celsius", "ct": "cent"},
    variants=(("^ein(hundert|tausend)", r"\1"), ("tausendeinhundert", "tausendhundert"),
              (r"\bzwei\b", "zwo")),
    is_year_default=True,
)  # fmt: skip


class German(IpaLanguage):
    """German, in which ae, oe, ue and ss stand for ä, ö, ü and ß unless they spell another word."""

    tag, name, voice, word_list = "de", "German", "de", "de"
    ipa = IpaInventory(SEGMENTS, REWRITES, {"bären-beeren": ("ɛː", "eː")})
    number_format = NUMBER_FORMAT
    abbreviations: Mapping[str, str] = {
        "dr": "doktor", "prof": "professor", "hr": "herr|herrn", "fr": "frau", "nr": "nummer",
        "str": "straße", "usw": "und so weiter", "bzw": "beziehungsweise", "ca": "circa|zirka",
        "km": "kilometer", "kg": "kilogramm|kilo", "std": "stunden|stunde", "mio": "millionen|million",
    }  # fmt: skip
    plain_spellings: Mapping[str, str] = {
        "ä": "ae",
        "ö": "oe",
        "ü": "ue",
        "ß": "ss",
        "é": "e",
        "è": "e",
        "à": "a",
    }
    exceptions: Mapping[str, str] = parse_exceptions(EXCEPTIONS)
    phone_rules = PHONE_RULES
    espeak_symbols: Mapping[str, str] = {"ʁ": "r", "ɐ": "ɜ", "aː": "ɑː", "ɔʏ": "ɔø"}
    methods = (
        "Case and punctuation were ignored, digits matched their number words, and ae, oe, ue and ss "
        "matched ä, ö, ü and ß unless they spelled another word. Phones came from the German rules of "
        "eSpeak NG, with corrections. Vowel length was contrastive and final obstruents were voiceless."
    )

    def clean_text(self, text: str) -> str:
        text = re.sub(r"\bz\. ?b\.", "zum beispiel", super().clean_text(text))
        return re.sub(r"(\d:\d\d) uhr\b", r"\1", text)  # it is spoken before the minutes

    def respell_word(self, word: str) -> str:
        if "ß" in word and not self.is_word(word) and self.is_word(word.replace("ß", "ss")):
            return word.replace("ß", "ss")  # the spelling before 1996, as in daß
        return SHORT_VOWELS.sub(r"\1\2\2", LONG_VOWELS.sub(r"\g<0>h", word))
