"""Where to write the review sample, so that no reviewer's work is ever replaced."""

import hashlib
import itertools
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

SHEET = "review_sample.csv"
_DIGESTS = ".review_sample.sha256"


@dataclass(frozen=True)
class ReviewSheet:
    """The sheets in a folder. Only one whose digest was recorded on writing may be replaced."""

    folder: Path

    def free_name(self) -> str:
        later = (SHEET.replace(".", f"_{number}.") for number in itertools.count(2))
        return next(name for name in itertools.chain([SHEET], later) if not self._changed(name))

    def remember(self, name: str) -> None:
        # Without the record the sheet counts as changed, which loses nothing.
        with suppress(OSError):
            (self.folder / _DIGESTS).write_bytes(self._digest(name))

    def _changed(self, name: str) -> bool:
        found = False
        with suppress(OSError):
            found = (self.folder / name).is_file()
            return found and self._digest(name) != (self.folder / _DIGESTS).read_bytes()
        return found

    def _digest(self, name: str) -> bytes:
        digest = hashlib.sha256((self.folder / name).read_bytes()).hexdigest()
        return f"{digest}  {name}\n".encode()
