"""A linear model of a text's hashed n-grams. It holds numbers only, and no phrase."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from baserate._utils.validation import Floats
from baserate.features.text.detection import UNSPACED

BUCKETS = 1 << 20
_CHARACTERS_AT_ONCE = 1 << 15
_WORD = f"[{UNSPACED}]{{1,4}}|[^\\s{UNSPACED}!-/:-@]+"
Texts = Sequence[str | None]
CodePoints = tuple[NDArray[np.uint32], NDArray[np.int64]]


def code_points(texts: Texts) -> Iterator[CodePoints]:
    """Fold case and Unicode forms, and give the characters and the rows' bounds, in pieces."""
    folded = [unicodedata.normalize("NFKC", text).casefold() if text else "" for text in texts]
    bounds = np.zeros(len(folded) + 1, np.int64)
    np.cumsum([*map(len, folded)], out=bounds[1:])
    cuts = [0, len(folded)]
    if bounds[-1] > _CHARACTERS_AT_ONCE:
        cuts[1:1] = np.flatnonzero(np.diff(bounds[:-1] // _CHARACTERS_AT_ONCE)) + 1
    for first, last in pairwise(cuts):
        encoded = "".join(folded[first:last]).encode("utf-32-le", "surrogatepass")
        yield np.frombuffer(encoded, np.uint32), bounds[first : last + 1] - bounds[first]


def bucket_index(buckets: NDArray[np.int32]) -> NDArray[np.int64]:
    """Build the table in which the kernels find a bucket's position among these sorted ones."""
    known = np.zeros(BUCKETS, bool)
    known[buckets] = True
    bits = np.packbits(known, bitorder="little").view("<u4")
    counts = np.bitwise_count(bits).astype(np.int64)
    return (counts.cumsum() - counts) << 32 | bits


@dataclass(frozen=True, eq=False)
class TextModel:
    """The `coefficients` of the TF-IDF values of some `buckets`, which have these `idf`."""

    buckets: NDArray[np.int32]
    idf: NDArray[np.float32]
    coefficients: NDArray[np.float32]
    bias: float = 0.0

    def scores(self, texts: Texts) -> Floats:
        """Give each text its log-odds above the base rate."""
        from baserate.features.text import kernels

        pieces = (kernels.hash_ngrams(*piece) for piece in code_points(texts))
        known = self._index, self.idf, self.coefficients
        return np.concatenate([kernels.weighted_sums(*one, *known) for one in pieces]) + self.bias

    def strongest_word(self, text: str) -> str | None:
        """Find the word whose n-grams raise the score most, as it is written. None if none does."""
        from baserate.features.text import kernels

        words = list(dict.fromkeys(re.findall(_WORD, text)))
        if not (words and len(self.buckets)):
            return None
        sums = []
        for buckets, starts in (kernels.hash_ngrams(*piece) for piece in code_points(words)):
            at = np.searchsorted(self.buckets, buckets.view(np.int32)).clip(max=len(self.idf) - 1)
            terms = (self.buckets[at] == buckets) * self.idf[at] * self.coefficients[at]
            sums.append(np.add.reduceat(terms, starts[:-1]))
        totals = np.concatenate(sums)
        return words[totals.argmax()] if totals.max() > 0 else None

    @cached_property
    def _index(self) -> NDArray[np.int64]:
        return bucket_index(self.buckets)

    def state(self) -> dict[str, Any]:
        return {field.name: vars(self)[field.name] for field in fields(self)}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        buckets, bias = np.asarray(state["buckets"], np.int32), float(state["bias"])
        numbers = np.array([state["idf"], state["coefficients"]], np.float32)
        is_sorted = buckets.ndim == 1 and np.all(np.diff(np.r_[-1, buckets, BUCKETS]) > 0)
        is_finite = np.all(np.abs(numbers) < 1e9) and np.isfinite(bias)
        if not (is_sorted and is_finite and numbers.shape == (2, len(buckets))):
            raise ValueError("a text model is malformed")
        return cls(buckets, numbers[0], numbers[1], bias)
