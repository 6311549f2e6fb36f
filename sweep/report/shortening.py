"""Long texts cut to a width, in such a way that they can still be told apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, groupby
from os.path import commonprefix

_WORD = re.compile(r"\d+|[^\W\d_]+|.", re.DOTALL)
_CUT_WORDS = re.compile(r"[^\W_]*…[^\W_]*")


def shorten(text: str, width: int) -> str:
    """Cut from the middle, since long values, such as paths, tend to differ at their ends."""
    return text if len(text) <= width else f"{text[: width // 2]}…{text[len(text) - (width - 1) // 2 :]}"


def shorten_apart(texts: Iterable[str], width: int) -> dict[str, str]:
    """A different short form for each of the texts. Where `shorten` would make some equal, what they share is cut."""
    alike = defaultdict(list)
    for text in dict.fromkeys(texts):
        alike[_CUT_WORDS.sub("…", shorten(text, width))].append(text)  # a word's last letter tells a reader nothing
    found: dict[str, str] = {}
    for group in alike.values():
        found |= dict(
            zip(group, _without_shared(group, width) if group[1:] else [shorten(group[0], width)], strict=True)
        )
    uses, numbers = Counter(found.values()), count(1)
    for text, short in found.items():
        if uses[short] > 1 and short != text:  # they differ in more places than fit
            found[text] = shorten(text, max(1, width - len(mark := f" ({next(numbers)})"))) + mark
    return found


def _without_shared(texts: Sequence[str], width: int) -> Iterator[str]:
    head, tail = len(commonprefix(texts)), len(commonprefix([text[::-1] for text in texts]))  # noqa: RUF071
    everywhere = set.intersection(*(set(enumerate(_WORD.findall(text))) for text in texts))
    for text in texts:
        shared = [(at, word) in everywhere for at, word in enumerate(_WORD.findall(text)) for _ in word]
        marked = [(shared[at] or not head <= at < len(text) - tail, char) for at, char in enumerate(text)]
        pieces = [(cut, "".join(char for _, char in chars)) for cut, chars in groupby(marked, lambda pair: pair[0])]
        attempts = ("".join(shorten(p, keep) if cut else p for cut, p in pieces) for keep in range(width, 0, -1))
        yield next((short for short in attempts if len(short) <= width), shorten(text, width))
