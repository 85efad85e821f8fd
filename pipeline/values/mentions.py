"""Which of many names a text mentions. The time depends on the text, not on how many names."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import compress, count
from typing import Any

# Thai, Chinese and Japanese have no spaces, so each of their characters counts as a word.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# Python's \w leaves out accents and the vowel signs of Indic scripts.
_MARKS = "\u0300-\u036f\u0900-\u0963\u0966-\u0dff"
# Compiled on first use, since its ranges make that slow.
_TOKEN = rf"(?:[^\W{_UNSPACED}]+|[{_MARKS}]+)+|."
_ASCII_TOKEN = re.compile(r"\w+|.", re.A)
_ENDS_HERE = ""


class Mentions:
    """A trie of names, by word. Each entry of `names` is a name followed by its aliases."""

    def __init__(self, names: Iterable[Sequence[str]], match_case: bool = False) -> None:
        self._match_case = match_case
        self._trie: dict[str, Any] = {}
        for spellings in names:
            for spelling in spellings:
                node = self._trie
                for token in self._tokens(spelling):
                    node = node.setdefault(token, {})
                node.setdefault(_ENDS_HERE, []).append(spellings[0])

    def __call__(self, texts: Iterable[str]) -> list[str]:
        """The names that occur as whole words, once each, in the order of first mention."""
        trie, found = self._trie, []
        for text in texts:
            tokens = self._tokens(text)
            for start in compress(count(), map(trie.__contains__, tokens)):
                node, position = trie, start
                while position < len(tokens) and tokens[position] in node:
                    node = node[tokens[position]]
                    found += node.get(_ENDS_HERE, ())
                    position += 1
        return list(dict.fromkeys(found))

    def _tokens(self, text: str) -> list[str]:
        text = " ".join((text if self._match_case else text.casefold()).split())
        if text.isascii():
            return _ASCII_TOKEN.findall(text)
        text = text.replace("\xad", "").replace("’", "'").replace("\u2011", "-")
        return re.findall(_TOKEN, unicodedata.normalize("NFC", text))
