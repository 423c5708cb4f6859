"""What a report is made of. Every string is plain text, which each renderer escapes."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Literal

from baserate._utils.formatting import UNDEFINED, Format, interval, number, percent
from baserate.stats.estimate import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Tone = Literal["good", "caution", "bad", "plain"]


@dataclass(frozen=True)
class Cell:
    """A figure, with smaller print for its interval or counts."""

    text: str
    detail: str = ""
    tone: Tone = "plain"

    def __str__(self) -> str:
        return f"{self.text} ({self.detail})" if self.detail else self.text


@dataclass(frozen=True)
class Block:
    """With `brief`, a block is in the terminal summary too. Without `page`, it is only there."""

    _: KW_ONLY
    brief: bool = False
    page: bool = True


@dataclass(frozen=True)
class Text(Block):
    text: str


@dataclass(frozen=True)
class Verdict(Block):
    """A conclusion, set apart from the text around it."""

    headline: str
    text: str = ""
    tone: Tone = "plain"


@dataclass(frozen=True)
class Bullets(Block):
    lines: Sequence[str]


@dataclass(frozen=True)
class Code(Block):
    text: str


@dataclass(frozen=True)
class Facts(Block):
    """Labelled figures, as a list or, for the few that matter most, as `tiles`."""

    pairs: Sequence[tuple[str, Cell | str]]
    tiles: bool = False


@dataclass(frozen=True)
class Grid(Block):
    """A table. The columns in `words` align left, and the rest hold figures.

    A page shows only the label `folded`, if there is one, until it is opened or printed.
    """

    headers: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    caption: str = ""
    words: Sequence[int] = (0,)
    highlight: int | None = None
    folded: str = ""


@dataclass(frozen=True)
class Plot(Block):
    """A picture, drawn only when a page is made. Two that are not `wide` sit side by side."""

    title: str
    draw: Callable[["Axes"], object]
    caption: str = ""
    wide: bool = False
    height: float = 3.3


@dataclass(frozen=True)
class Section:
    """A `folded` section shows only its title on the page, until it is opened or printed."""

    title: str
    blocks: Sequence[Block]
    folded: bool = False


def cell(estimate: Estimate, form: Format = percent, *, counts: bool = True) -> Cell:
    """The value, with its interval and counts as the smaller print."""
    if not estimate.defined:
        return Cell(UNDEFINED, estimate.reason or "")
    detail = interval(estimate, form)
    if counts and estimate.count is not None and estimate.total is not None:
        detail += f"; {number(estimate.count)} of {number(estimate.total)}"
    return Cell(form(estimate.value), detail)
