"""Which rows of a table may join a challenge set, and which are most worth verifying."""

from dataclasses import asdict, dataclass, replace
from datetime import date, timedelta
from typing import Self

import narwhals as nw
import polars as pl

from baserate.challenge.contents import RETIRED, Contents, Settings
from baserate.challenge.fingerprints import same_columns
from baserate.challenge.hashing import hash_details, hash_rows, key_text
from baserate.errors import InputError
from baserate.evidence.score_columns import FLAG, SCORE, with_answers
from baserate.options.base import flag
from baserate.options.data import ScoreColumns
from baserate.options.monitoring import ChallengeAddOptions
from baserate.tables import RoleTable, collect, label_key, role

MOST_CASES = 100_000
EVERY_ROW = "all"
_PROVENANCE = {
    "verified": "the column that says whether someone checked the outcome, or 'all'",
    "source": "where the cases come from, as a column or as text",
    "verified_on": "when they were checked, as a column, a date or 'today'",
}
_FIXED = ("id", "entity", "budget")
_YES = ("1", "y", "t")
_CHECKED = role.PREFIX + "checked"


@dataclass(frozen=True, eq=False)
class VerifiedCases:
    """Verified rows: what the set records about each, and its other columns."""

    cases: pl.DataFrame
    cells: pl.DataFrame
    unverified: int
    keyed_by_content: bool

    def new_to(self, contents: Contents | None) -> Self:
        """Drop repeats. A retired case comes back only to correct its outcome."""
        cases = self.cases.with_columns(key=self._distinct_keys(contents))
        known = contents.cases if contents else cases.clear()
        standing = known.filter(pl.col("state") != RETIRED) if contents else known
        both = pl.concat([part.select("key", "positive") for part in (cases, standing)])
        clashes = both.unique().filter(pl.col("key").is_duplicated())["key"]
        if len(clashes):
            raise InputError(
                f"Case {clashes.min()!r} is both positive and negative. Correct the file; or, "
                "if the set is wrong, retire its case with: challenge inspect"
            )
        pair = pl.struct("key", "positive")
        fresh = pair.is_first_distinct() & ~pair.is_in(known.select(pair).to_series().implode())
        keep = cases.select(fresh).to_series()
        spelling = {} if contents is None else _spellings(self.cells, contents.cells)
        cells = self.cells.filter(keep).rename(spelling)
        return replace(self, cases=cases.filter(keep), cells=cells)

    def _distinct_keys(self, contents: Contents | None) -> pl.Series:
        """Add a suffix where a content key is that of an earlier case with other exact values."""
        if not self.keyed_by_content:
            return self.cases["key"]
        keyed = self.cases.select("key", detail=hash_details(self.cells, self.cells.columns))
        if contents and (names := same_columns(self.cells.columns, contents.cells)):
            stored = [
                contents.cells[name].cast(pl.Float32, strict=False)
                if offered.dtype == pl.Float32
                else contents.cells[name]
                for name, offered in zip(names, self.cells, strict=True)
            ]
            details = hash_details(pl.DataFrame(stored), names)
            keyed = pl.concat([contents.cases.select("key", detail=details), keyed])
        detail = pl.col("detail")
        suffixed = pl.format("{}-{}", "key", detail)
        keys = pl.when(detail == detail.first().over("key")).then("key").otherwise(suffixed)
        return keyed.select(keys).to_series().tail(self.cases.height)


def settings_for(options: ChallengeAddOptions, stored: Settings | None) -> Settings:
    """The keys and the budget are fixed, or earlier cases and runs would change their meaning."""
    fixed = {name: one for name, one in options.given().items() if name in _FIXED and one}
    settings = stored or Settings(**fixed)
    for name, given in fixed.items():
        if str(kept := asdict(settings)[name]).casefold() != str(given).casefold():
            made = f"with {flag(name)} {kept}" if kept else f"without {flag(name)}"
            raise InputError(f"This set was made {made}. Keep to that, or start another set.")
    return settings.updated(options)


def require_provenance(options: ChallengeAddOptions) -> None:
    given = options.given()
    lacking = [f"{flag(n)} ({wanted})" for n, wanted in _PROVENANCE.items() if not given.get(n)]
    if lacking:
        raise InputError(f"A challenge set takes verified cases. Pass {'; '.join(lacking)}.")


def verified_rows(table: RoleTable, options: ChallengeAddOptions) -> VerifiedCases:
    """A row is verified if someone checked it, and it has an outcome, a source and a date."""
    labelled = table.blanks < table.table.height
    if options.positive is None and labelled and label_key(table.positive) not in _YES:
        raise InputError(
            f"The event need not be the rarer value of {table.names[role.LABEL]!r} among chosen "
            "cases. Name it with --positive."
        )
    rows = table.rows.with_columns(_is_checked(table, str(options.verified)).alias(_CHECKED))
    frame = collect(rows.filter(nw.col(_CHECKED)).head(MOST_CASES + 1)).sort(role.ROW)
    if frame.height > MOST_CASES:
        raise InputError(f"One add takes {MOST_CASES:,} cases at most. Pick some with --propose.")
    about = (options.verified, options.source, options.verified_on, PICKED_AT, PROPOSED_AS)
    own = {table.names[role.LABEL], *(name for one in about for name in same_columns([one], frame))}
    if {"probability", "flag"} <= set(frame.columns):  # An earlier model's answers are no input.
        own |= {"probability", "flag", "expected_saving", "rank"}
    cells = frame.select(frame[name] for name in table.table.columns if name not in own)
    cases = frame.select(
        key=_keys(frame, cells, table.names.get(role.ID)),
        entity=key_text(frame[table.names[role.ENTITY]]) if table.has(role.ENTITY) else None,
        positive=role.LABEL,
        source=_sources(frame, str(options.source)),
        verified_on=_dates(frame, str(options.verified_on)),
        picked_at=frame[PICKED_AT].cast(pl.Float64, strict=False) if PICKED_AT in frame else None,
    )
    _refuse_future(cases["verified_on"])
    complete = cases.select(pl.all_horizontal(pl.col("source", "verified_on").is_not_null()))
    keep = complete.to_series()
    unverified = collect(rows.select(nw.len())).item() - int(keep.sum())
    if not keep.any() or (unverified and not options.skip_unverified):
        raise InputError(_refusal(table, frame[role.ROW].filter(keep), unverified))
    return VerifiedCases(cases.filter(keep), cells.filter(keep), unverified, not table.has(role.ID))


def _refusal(table: RoleTable, verified: pl.Series, unverified: int) -> str:
    gaps = (verified != pl.int_range(len(verified), eager=True)).arg_true()
    first = gaps[0] if len(gaps) else len(verified)
    way_out = "Pass --skip-unverified to add the others." if len(verified) else "None is left."
    return (
        f"{unverified:,} of the rows in {table.table.name} are unchecked or lack an outcome, a "
        f"source or a date, the first being data row {first + 1:,}. Nothing was added. {way_out}"
    )


def _is_checked(table: RoleTable, verified: str) -> nw.Expr:
    labelled = ~nw.col(role.LABEL).is_null()
    if verified == EVERY_ROW and verified not in table.table.columns:
        return labelled
    written = nw.col(table.table.column(verified, "verified")).cast(nw.String)
    spellings = collect(table.rows.select(written).unique().head(100)).to_series()
    yes = [word for word in spellings if label_key(word) in _YES]
    return labelled & (written.is_in(yes).fill_null(False) if yes else nw.lit(False))


def _keys(frame: pl.DataFrame, cells: pl.DataFrame, id: str | None) -> pl.Series:
    if not cells.width:
        raise InputError("The cases have no column but their outcome. Add the model's inputs.")
    if id is None:
        return pl.Series(
            [f"{key:016x}" for key in hash_rows(cells, cells.columns)], dtype=pl.String
        )
    return key_text(frame[id])


def _sources(frame: pl.DataFrame, source: str) -> pl.Expr:
    found = same_columns([source], frame)
    words = pl.lit(frame[found[0]] if found else source).cast(pl.String).str.strip_chars()
    return words.replace("", None)


def _dates(frame: pl.DataFrame, when: str) -> pl.Series | date:
    if found := same_columns([when], frame):
        cells = frame[found[0]]
        if cells.dtype not in (pl.Date, pl.Datetime) and cells.count():
            raise InputError(f"--verified-on needs dates, and column {cells.name!r} holds others.")
        return cells.dt.date() if cells.count() else cells.cast(pl.Date)
    return read_day(when, "--verified-on must be a column, 'today' or")


def _refuse_future(days: pl.Series) -> None:
    """Such a case would never age out. It may already be tomorrow where it was checked."""
    future = days.filter(days > date.today() + timedelta(1))
    if len(future):
        raise InputError(
            f"--verified-on is in the future for {len(future):,} of the cases, such as "
            f"{future[0]}. Nothing was added. Give the day of the check, or mend --date-order."
        )


def read_day(written: str, demand: str) -> date:
    try:
        return date.today() if written == "today" else date.fromisoformat(written[:10])
    except ValueError:
        raise InputError(f"{demand} a date such as 2025-01-31, and got {written!r}.") from None


def _spellings(new: pl.DataFrame, known: pl.DataFrame) -> dict[str, str]:
    found = {name: same_columns([name], known) for name in new.columns}
    return {name: same[0] for name, same in found.items() if same and same[0] not in new}


PICKED_AT = "baserate_picked_at"
"""The score that a row was proposed for. It identifies the model that the choice is unfair to."""
PROPOSED_AS = "baserate_proposed_as"


def propose(table: RoleTable, options: ScoreColumns, count: int, known: pl.Series) -> pl.DataFrame:
    """The highest-scoring negatives and the lowest-scoring unflagged positives, `count` of each.

    Rows whose key is `known` are passed over, and so is a second row of one entity.
    """
    rows = with_answers(table.table, table.rows, options).filter(~nw.col(SCORE).is_null())
    missed = nw.col(role.LABEL) & ~nw.col(FLAG).fill_null(False)
    kinds = {"hard negative": (~nw.col(role.LABEL), True), "missed positive": (missed, False)}
    parts = []
    for kind, (wanted, descending) in kinds.items():
        ranked = rows.filter(wanted).sort([SCORE, role.ROW], descending=[descending, False])
        best = collect(ranked.head(10 * count + len(known)))
        if table.has(role.ID):
            best = best.filter(~key_text(best[table.names[role.ID]]).is_in(known.implode()))
        if table.has(role.ENTITY):
            best = best.unique(role.ENTITY, keep="first", maintain_order=True)
        parts.append(best.head(count).with_columns(pl.lit(kind).alias(PROPOSED_AS)))
    chosen = pl.concat(parts).with_columns(pl.col(SCORE).alias(PICKED_AT))
    if chosen.is_empty():
        raise InputError("--propose found no new row with an outcome and a score. Pass --score.")
    columns = dict.fromkeys([*table.table.columns, PROPOSED_AS, PICKED_AT])
    return pl.DataFrame([chosen[name] for name in columns])
