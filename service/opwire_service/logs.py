"""The request log: JSON lines on standard error, in ASCII so that callers cannot forge a line."""

import json
import logging
import traceback
from datetime import UTC, datetime
from typing import Any

from opwire import InternalError

_logger = logging.getLogger("opwire.requests")


def start() -> None:
    """Request lines have no prefix, so that a collector can parse them. Other messages have one."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.INFO)
    _logger.addHandler(logging.StreamHandler())
    _logger.propagate = False


def record(level: int, **fields: Any) -> None:
    if _logger.isEnabledFor(level):
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        line = json.dumps({"time": now, "level": logging.getLevelName(level).lower()} | fields)
        # `Logger.log` would walk the stack first, which takes longer than all the rest.
        _logger.handle(logging.LogRecord(_logger.name, level, "", 0, line, None, None))


def report_bug(bug: BaseException, request_id: str) -> InternalError:
    """Log the traceback, and give the caller only the id by which to find it."""
    record(logging.ERROR, id=request_id, traceback="".join(traceback.format_exception(bug)))
    return InternalError(
        f"this is a bug in opwire; the server's log has it as request {request_id}"
    )
