"""The model that a server is answering with, and the file that it may be replaced from."""

import hashlib
import logging
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from baserate.errors import InputError
from baserate.features.history.database import StateError
from baserate.options.serving import ScorerOptions, ServeOptions
from baserate.serving.decision_log import CsvLog
from baserate.serving.scorer import Decision, Scorer
from baserate.serving.values import FieldError, Label, Value, Values

if TYPE_CHECKING:
    from baserate.workflow.scoring.pipeline import FittedPipeline

Load = Callable[[Path], "FittedPipeline"]
logger = logging.getLogger("baserate")
_DECIDED = "probability", "flag"


class Deployment:
    """One model file, with its scorer and its logs. A row may have any of `fields`."""

    def __init__(self, path: Path, options: ServeOptions, load: Load) -> None:
        model = load(path)
        with path.open("rb") as file:
            self.digest = hashlib.file_digest(file, "sha256").hexdigest()[:12]
        self.schema = schema = model.schema
        # A monitor needs the time and the id, even where the model does not.
        optional = [*filter(None, [schema.time, schema.id, schema.entity])] if options.log else []
        self.scorer = Scorer(model, ScorerOptions(**options.values_of(ScorerOptions)), optional)
        self.fields = list(dict.fromkeys([*self.scorer.fields, *optional]))
        self._has_state = options.state is not None
        self._logs: list[CsvLog] = []
        if options.log is None:
            return
        log = Path(options.log).expanduser()
        names = [name + "_input" * (name.casefold() in _DECIDED) for name in self.fields]
        self._logs.append(CsvLog(log, [*names, *_DECIDED]))
        if schema.id is not None:
            labels = log.with_stem(log.stem + "_labels")
            self._logs.append(CsvLog(labels, [schema.id, schema.target, "known_at"]))
        self.scorer.on_decision = self._log_decision

    def _log_decision(self, values: Values, decision: Decision) -> None:
        self._logs[0].add([*map(values.get, self.fields), decision.probability, int(decision.flag)])

    def read_label(self, given: object) -> Label:
        """Check one label of a request. The id and the label may go by their columns' names."""
        schema = self.schema
        if not (self._has_state or self._logs):
            raise InputError(
                "This server has nowhere to keep labels. Start it with --state or --log."
            )
        if not isinstance(given, dict):
            raise FieldError('A label must be an object such as {"id": 7, "label": true}.')
        label = given.get("label", given.get(schema.target))
        return self.scorer.read_label(
            given.get("id", given.get(schema.id)), label, given.get("known_at")
        )

    def add_label(self, label: Label) -> bool | None:
        """Give a label to any state and any log, and say whether the state holds its row."""
        found = self.scorer.add_label(*label) if self._has_state else None
        if self._logs:
            known_at = self._now() if label.known_at is None else label.known_at
            self._logs[1].add([label.id, int(label.is_event), known_at])
        return found

    def _now(self) -> Value:
        """Read the clock of the rows, if they have dates."""
        if not self.schema.is_dated:
            return None
        zone = self.schema.time_zone
        return datetime.now(UTC).astimezone(ZoneInfo(zone) if zone else None).replace(tzinfo=None)

    def close(self) -> None:
        self.scorer.close()
        for log in self._logs:
            log.close()


class ModelWatcher:
    """Keep the `current` deployment. `is_stale` says that the file on disk was refused."""

    def __init__(self, path: Path, options: ServeOptions, load: Load) -> None:
        self.path, self.options, self._load, self._seen = path, options, load, _version(path)
        self.current, self.is_stale = Deployment(path, options, load), False

    def successor(self) -> Deployment | None:
        """Load the file if it has changed. This is slow, so call it apart from the requests."""
        if (version := _version(self.path)) == self._seen:
            return None
        try:
            deployment = Deployment(self.path, replace(self.options, past=None), self._load)
        except Exception as error:  # Whatever is wrong with this file, the next one may be good.
            self.is_stale = True
            self._seen = self._seen if isinstance(error, StateError) else version
            logger.warning("The new model is refused, and the old one keeps serving: %s", error)
            return None
        self.is_stale, self._seen = False, version
        logger.warning("Serving the new model %s.", deployment.digest)
        return deployment


def _version(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
