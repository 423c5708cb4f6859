"""`serve`: a model file over HTTP, in one process or in several that share a state."""

import ipaddress
import json
import os
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from baserate.errors import InputError
from baserate.options.serving import ServeOptions
from baserate.serving.deployment import ModelWatcher
from baserate.tables import check_output
from baserate.workflow.model import load

if TYPE_CHECKING:
    from starlette.applications import Starlette

TOKEN = "BASERATE_TOKEN"
_SETTINGS = "BASERATE_WORKER_SETTINGS"


def checked(options: ServeOptions) -> ServeOptions:
    """Take any token from the environment, and refuse to serve beyond loopback without one."""
    options = replace(options, token=options.token or os.environ.get(TOKEN) or None)
    if options.token is None and not _is_loopback(options.host):
        raise InputError(
            f"Others could reach the server at {options.host!r}, so it needs a token. Set the "
            f"variable {TOKEN} to a long random text, or drop --host."
        )
    return options


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def serve(model: Path, options: ServeOptions, announce: Callable[[str], None]) -> None:
    """Answer requests until the process is stopped."""
    options = checked(options)
    if not all(map(find_spec, ("starlette", "uvicorn", "prometheus_client"))):
        raise InputError('serve needs its extra. Install it with: pip install "baserate[serve]"')
    import uvicorn

    if options.state is None and (options.past is not None or options.allow_gap):
        raise InputError("A server keeps history in a file. Name one with --state.")
    if options.log is not None:
        if not options.log.endswith(".csv"):
            raise InputError(
                "The log of decisions is a CSV file. Give --log a name ending in .csv."
            )
        check_output(options.log, [model, options.state, options.past, options.config])
    watcher = ModelWatcher(model.expanduser().absolute(), options, load)
    host = f"[{options.host}]" if ":" in options.host else options.host
    announce(f"Serving {model} at http://{host}:{options.port}")
    with ExitStack() as stack:
        if options.workers > 1:
            watcher.current.close()
            settings = replace(options, past=None, config=None).values_of(ServeOptions)
            os.environ[_SETTINGS] = json.dumps([str(watcher.path), settings])
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(
                tempfile.TemporaryDirectory()
            )
        uvicorn.run(
            f"{__name__}:worker_app" if options.workers > 1 else lambda: app_of(watcher),
            factory=True,
            host=options.host,
            port=options.port,
            workers=options.workers,
            timeout_worker_healthcheck=120,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            ws="none",
        )


def worker_app() -> "Starlette":
    path, settings = json.loads(os.environ[_SETTINGS])
    return app_of(ModelWatcher(Path(path), ServeOptions(**settings), load))


def app_of(watcher: ModelWatcher) -> "Starlette":
    from baserate.serving.app import Service

    return Service(watcher, watcher.options.token).app()
