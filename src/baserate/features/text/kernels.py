"""Compiled loops over text, which comes as code points with the `bounds` of each row.

The hashes are part of the model format: a stored model needs them as they are.
"""

from typing import Any

import numpy as np

from baserate._utils.jit import callee, kernel
from baserate.features.text.scoring import BUCKETS

BUCKET_BITS = BUCKETS.bit_length() - 1
SIGNATURE = 48
WORD_LENGTH = 0.75  # of a row's vector of word n-grams. That of its character n-grams is 1.
_LEAST_SQUARE = (
    1_000.0  # About two words' worth, so that a tiny text is not stretched to a sure one.
)
_MIX = np.uint64(0x9E3779B97F4A7C15)
_SPACE, _ZERO = 32, 48
_SHORT_CODE = 4  # A word up to this long keeps its digits, as an error code should.


@callee
def _mixed(state: Any, value: Any) -> Any:
    product = (np.uint64(state) ^ np.uint64(value)) * _MIX
    return product ^ (product >> np.uint64(29))


@callee
def _is_digit(code: int) -> bool:
    return _ZERO <= code <= _ZERO + 9


@callee
def _joins(code: int) -> bool:
    """Whether a character is part of a longer word. Scripts without spaces have no such words."""
    if code < 0xC0:
        return 97 <= code <= 122 or _is_digit(code)
    unspaced = 0xE00 <= code < 0x10A0 or 0x1780 <= code < 0x1800
    return (code < 0x2000 and not unspaced) or 0xAC00 <= code < 0xD7B0


@callee
def _hash_words(text: Any, words: Any, skip_numbers: bool) -> int:
    """Hash each word and each symbol into `words`, and count them."""
    count = start = 0
    while start < len(text):
        end = start + 1
        if text[start] > _SPACE:
            while end < len(text) and _joins(text[start]) and _joins(text[end]):
                end += 1
            word, has_digits = np.uint64(1), False
            for code in text[start:end]:
                has_digits |= _is_digit(code)
                word = _mixed(
                    word, _ZERO if _is_digit(code) and end - start > _SHORT_CODE else code
                )
            if not (
                skip_numbers and (has_digits or (text[start] < 0xC0 and not _joins(text[start])))
            ):
                words[count] = word
                count += 1
        start = end
    return count


@callee
def _add(hashed: Any, is_word: int, seen: Any, buckets: Any, count: int) -> int:
    """Append an n-gram's bucket, unless the row has it. Word n-grams take the odd buckets."""
    bucket = np.uint32((hashed * _MIX) >> np.uint64(65 - BUCKET_BITS) << np.uint64(1)) + is_word
    byte, bit = bucket >> 3, np.uint8(1 << (bucket & 7))
    buckets[count] = bucket
    is_new = seen[byte] & bit == 0
    seen[byte] |= bit
    return count + is_new


@kernel
def hash_ngrams(codes: Any, bounds: Any) -> tuple[Any, Any]:
    """List each row's distinct buckets, and where each row's begin.

    They are for 1 and 2 words, and for 2 to 5 characters between spaces, with every digit as 0.
    """
    buckets = np.empty(6 * len(codes) + 5 * len(bounds), np.uint32)
    starts, seen = np.zeros(len(bounds), np.int64), np.zeros(1 << (BUCKET_BITS - 3), np.uint8)
    words, count = np.empty(len(codes), np.uint64), 0
    for row in range(len(bounds) - 1):
        text, last = codes[bounds[row] : bounds[row + 1]], np.uint64(0)
        for word in words[: _hash_words(text, words, False)]:
            count = _add(word, 1, seen, buckets, count)
            count = _add(_mixed(last * _MIX, word), 1, seen, buckets, count)
            last = word
        if not last:
            count = _add(np.uint64(1), 1, seen, buckets, count)  # Being blank may say something.
        one, previous = _mixed(1, _SPACE), _SPACE
        two = three = four = one
        for i in range(len(text) + 1):
            code = max(text[i], _SPACE) if i < len(text) else _SPACE
            code = _ZERO if _is_digit(code) else code
            if code == previous == _SPACE:
                continue
            five, four, three = _mixed(four, code), _mixed(three, code), _mixed(two, code)
            two, one, previous = _mixed(one, code), _mixed(1, code), code
            count = _add(two, 0, seen, buckets, count)
            count = _add(three, 0, seen, buckets, count)
            count = _add(four, 0, seen, buckets, count)
            count = _add(five, 0, seen, buckets, count)
            if code == _SPACE:
                two = three = four = one
        starts[row + 1] = count
        for bucket in buckets[starts[row] : count]:
            seen[bucket >> 3] = 0
    return buckets[:count], starts


@callee
def _position(bucket: Any, index: Any) -> int:
    """Count the known buckets below this one, or give -1 if it is not known.

    Each entry of `index` covers 32 buckets: a bit for each, and above those the count so far.
    """
    entry, bit = index[bucket >> 5], 1 << (bucket & 31)
    below = entry & (bit - 1)
    below -= (below >> 1) & 0x55555555
    below = (below & 0x33333333) + ((below >> 2) & 0x33333333)
    below = (((below + (below >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24) & 0xFF
    return (entry >> 32) + below if entry & bit else -1


@callee
def _row_values(buckets: Any, index: Any, idf: Any, columns: Any, values: Any) -> int:
    """Write one row's TF-IDF values, and count them."""
    count, characters, words = 0, _LEAST_SQUARE, _LEAST_SQUARE / 6
    for bucket in buckets:
        columns[count] = _position(bucket, index)
        values[count] = bucket & 1
        count += columns[count] >= 0
    for i in range(count):
        square = idf[columns[i]] ** 2
        words += square * values[i]
        characters += square * (1 - values[i])
    words, characters = WORD_LENGTH * words**-0.5, characters**-0.5
    for i in range(count):
        values[i] = idf[columns[i]] * (words if values[i] else characters)
    return count


@kernel
def tf_idf(buckets: Any, starts: Any, index: Any, idf: Any) -> tuple[Any, Any, Any]:
    """Make a sparse matrix of the known buckets: its columns, its values and its rows' starts."""
    columns, values = np.empty(len(buckets), np.int32), np.empty(len(buckets), np.float32)
    ends = np.zeros(len(starts), np.int64)
    for row in range(len(starts) - 1):
        own, at = buckets[starts[row] : starts[row + 1]], ends[row]
        ends[row + 1] = at + _row_values(own, index, idf, columns[at:], values[at:])
    return columns[: ends[-1]], values[: ends[-1]], ends


@kernel
def weighted_sums(buckets: Any, starts: Any, index: Any, idf: Any, coefficients: Any) -> Any:
    """Multiply the matrix of `tf_idf` by the coefficients, a row at a time."""
    columns, values = np.empty(len(buckets), np.int32), np.empty(len(buckets), np.float32)
    scores = np.empty(len(starts) - 1)
    for row in range(len(scores)):
        total = 0.0
        for i in range(
            _row_values(buckets[starts[row] : starts[row + 1]], index, idf, columns, values)
        ):
            total += values[i] * coefficients[columns[i]]
        scores[row] = total
    return scores


@kernel
def min_hashes(codes: Any, bounds: Any) -> tuple[Any, Any, Any]:
    """Give each row's MinHash signature, the hash of its words in order, and their number.

    Numbers and punctuation are left out.
    """
    rows = len(bounds) - 1
    signatures = np.empty((rows, SIGNATURE), np.uint16)
    sequences, counts = np.zeros(rows, np.uint64), np.zeros(rows, np.int64)
    words, least = np.empty(len(codes), np.uint64), np.empty(SIGNATURE, np.uint32)
    factors = np.array(
        [np.uint32(_mixed(_mixed(k, 1), 2)) | 1 for k in range(SIGNATURE)], np.uint32
    )
    for row in range(rows):
        counts[row] = _hash_words(codes[bounds[row] : bounds[row + 1]], words, True)
        least[:] = 0xFFFFFFFF
        for word in words[: counts[row]]:
            sequences[row], short = _mixed(sequences[row], word), np.uint32(word)
            for k in range(SIGNATURE):
                least[k] = min(least[k], np.uint32(short * factors[k]))
        for k in range(SIGNATURE):
            signatures[row, k] = least[k] >> 4
    return signatures, sequences, counts
