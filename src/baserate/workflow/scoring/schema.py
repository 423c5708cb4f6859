"""How the training table was read, so that later tables are read alike."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from baserate.errors import InputError
from baserate.options.data import Columns
from baserate.options.reading import Reading
from baserate.report.render.json import plain
from baserate.tables import RoleTable, open_with_roles, role
from baserate.tables.kinds import NUMBER
from baserate.tables.target import label_key

if TYPE_CHECKING:
    from baserate.workflow.dataset import Dataset


@dataclass(frozen=True, kw_only=True)
class _Roles(Columns, Reading):
    pass


@dataclass(frozen=True)
class Schema:
    """The training table's roles, and what it takes to read the next table in the same way."""

    target: str
    positive: Any
    time: str | None
    entity: str | None
    id: str | None
    kinds: dict[str, dict[str, str]]
    time_zone: str | None
    missing: list[str]

    @classmethod
    def of(cls, dataset: "Dataset", columns: Collection[str], missing: Collection[str]) -> Self:
        """Describe how `columns` were read, along with the roles and what any history reads."""
        names, kinds = dataset.names, dataset.table.kinds
        time, entity, id = map(names.get, (role.TIME, role.ENTITY, role.ID))
        kept = {*columns, time, entity, id}
        if dataset.history is not None:
            plan = dataset.history.fitted.plan
            kept |= {*plan.columns, plan.known_at}
        return cls(
            names[role.LABEL],
            plain(dataset.role_table.positive),
            time,
            entity,
            id,
            {name: kinds[name] for name in kinds if name in kept and name != names[role.LABEL]},
            dataset.role_table.time_zone,
            list(missing),
        )

    @property
    def event_key(self) -> str | None:
        """The event's label, as `label_key` spells it. A bare list of events has none."""
        return label_key(True if self.positive == "listed" else self.positive)

    @property
    def is_dated(self) -> bool:
        return self.kinds.get(self.time or "", {}).get("type") != NUMBER

    def open(
        self, source: object, reading: Reading, needed: Collection[str], roles: Collection[str]
    ) -> RoleTable:
        """Open a table with the training table's types, clock and blanks, and these `roles`."""
        if reading.time_zone not in (None, self.time_zone):
            clock = f"in {self.time_zone}" if self.time_zone else "as they are written"
            raise InputError(
                f"The model reads times {clock}, as its hours and days depend on that. Drop "
                "--time-zone, or fit again with it."
            )
        alike = reading.values_of(Reading)
        alike.update(time_zone=self.time_zone, missing=(*self.missing, *reading.missing))
        options = _Roles(
            time=self.time if role.TIME in roles else None,
            entity=self.entity if role.ENTITY in roles else None,
            id=self.id if role.ID in roles else None,
            **alike,
        )
        return open_with_roles(source, options, needed=needed, kinds=self.kinds, allow_empty=True)
