"""English text as word stems, so that "LeftKick_02" and "she kicks with her left" share theirs."""

import functools
import re
import unicodedata

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\dA-Za-z_]+")
_CLAUSE_END = re.compile(r"[,;.]|\b(?:then|and|before|afterwards|while)\b", re.IGNORECASE)
_IDLE = """
a an the of with and or then while as by for is are was were be been being has have having do does did doing
s it its he she they his her their him them himself herself itself themselves oneself my your i we you me
who that which this these those there where what when some something someone somebody anyone person persons
people human humans man woman figure subject character actor performer perform performs performing performed
make makes making made use uses using seems appears like very just also please show find clip clips
recording recordings animation animations motion motions movement movements
"""
_FORMS = """
ran:run sat:sit stood:stand threw:throw thrown:throw caught:catch fell:fall fallen:fall bent:bend
knelt:kneel leapt:leap crept:creep swam:swim swung:swing spun:spin drew:draw drawn:draw drank:drink ate:eat
held:hold shook:shake shot:shoot took:take got:get went:go goes:go going:go lying:lie tying:tie dug:dig
swept:sweep wrote:write rode:ride drove:drive flew:fly rose:rise slid:slide struck:strike forwards:forward
anticlockwise:counterclockwise
"""
_STOP_WORDS = frozenset(_IDLE.split())
_IRREGULAR = dict(pair.split(":") for pair in _FORMS.split())
# These keep their plural, which means both sides.
_PLURALS = frozenset({"hands", "arms", "legs", "knees", "fists", "elbows", "palms", "shoulders"})


@functools.lru_cache(1 << 16)
def stem(word: str) -> str:
    """Of a word in lower case. "Waves", "waved" and "waving" all give "wav"."""
    word = _IRREGULAR.get(word, word)
    if word in _PLURALS or len(word) <= 3:
        return word
    word = re.sub(r"(?<=..)ie[sd]$", "y", word)
    word = re.sub(r"(?<![su])s$", "", word)
    if (ending := re.fullmatch(r"(.*[aeiouy].*)(?:ing|(?<!e)ed)", word)) and len(ending[1]) > 2:
        word = ending[1]
    return re.sub(r"(?<=..)([b-df-hj-np-tv-z])\1$", r"\1", re.sub(r"(?<=...)e$", "", word))


def words_in(text: str) -> list[str]:
    """In lower case and without accents, but for those that tell nothing about a motion."""
    if not text.isascii():
        text = "".join(
            each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each)
        )
    return [word for word in map(str.casefold, _WORD.findall(text)) if word not in _STOP_WORDS]


def stems_in(text: str) -> list[str]:
    return list(map(stem, words_in(text)))


def clauses_in(text: str) -> list[str]:
    return [clause for clause in _CLAUSE_END.split(text) if words_in(clause)]
