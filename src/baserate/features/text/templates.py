"""Find repeated and templated messages, so that a split can keep them on one side."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate.features.text.scoring import code_points

Groups = NDArray[np.int64]
_LEAST_SIMILARITY = 0.6
_FEWEST_WORDS = 5


def template_groups(texts: pl.Series, largest: int | None = None) -> Groups:
    """Number the rows so that messages with nearly the same words share a number.

    Digits, punctuation and case are ignored. A text of under five words is a label rather than a
    message, and stays alone. So do the rows of a group of more than `largest`, by default a fifth
    of the rows, unless their words are exactly the same and they make a smaller one.

    >>> sent = "Dear {}, your parcel is held at our depot, call {} today to claim it"
    >>> texts = [sent.format("Ann", 1234), "See you at the station at six", sent.format("Bo", 99)]
    >>> template_groups(pl.Series(texts), largest=3).tolist()
    [0, 1, 0]
    """
    from baserate.features.text import kernels

    pieces = [kernels.min_hashes(*piece) for piece in code_points(texts.cast(pl.String).to_list())]
    signatures, sequences, words = map(np.concatenate, zip(*pieces, strict=True))
    groups, messages = np.arange(len(texts)), np.flatnonzero(words >= _FEWEST_WORDS)
    _, firsts, same = np.unique(sequences[messages], return_index=True, return_inverse=True)
    similar = _similar(signatures[messages[firsts]])
    for found in (same, similar[same]):
        _, first, member, size = np.unique(found, True, True, True)
        fits = size[member] <= (largest or len(texts) // 5)
        groups[messages[fits]] = messages[first[member[fits]]]
    return groups


def _similar(signatures: NDArray[np.uint16]) -> Groups:
    """Link signatures that share a band of four hashes and most of the rest (MinHash LSH)."""
    links = []
    for band in signatures.view(np.uint64).T:
        _, first, member = np.unique(band, return_index=True, return_inverse=True)
        rows = np.flatnonzero(first[member] != np.arange(len(band)))
        pairs = np.array([rows, first[member[rows]]])
        agreement = (signatures[pairs[0]] == signatures[pairs[1]]).mean(axis=1)
        links.append(pairs[:, agreement >= _LEAST_SIMILARITY])
    return components(np.hstack(links), len(signatures))


def components(links: NDArray[np.int64], count: int) -> Groups:
    """Number the connected components of `count` rows. Each column of `links` joins two."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(links.shape[1], bool), tuple(links)), (count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)
