"""One JSON object a line on standard error. Nothing that a user sent is ever written."""

import contextlib
import logging
import os
import traceback
from datetime import UTC, datetime

import orjson

from curvesmith.settings import LogLevel

_LEVELS: dict[LogLevel, int] = {"info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}
_logger = logging.getLogger("curvesmith")


def configure_logs(level: LogLevel) -> None:
    _logger.setLevel(_LEVELS[level])
    logging.basicConfig(handlers=[_LibraryHandler()], level=max(_LEVELS[level], logging.WARNING), force=True)
    logging.captureWarnings(True)


def log(level: LogLevel, event: str, **fields: object) -> None:
    # One write keeps the lines of several processes apart, at a fraction of a LogRecord's cost.
    if _logger.isEnabledFor(_LEVELS[level]):
        entry = {"time": datetime.now(UTC), "level": level, "event": event, **fields}
        with contextlib.suppress(OSError):  # a full disk or a closed pipe must not fail requests
            os.write(2, orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z))


def log_fault(error: BaseException, **fields: object) -> None:
    """Where it failed and with what type. The exception's message is left out, as it can quote data."""
    frames = [
        f"{frame.filename}:{frame.lineno} in {frame.name}"
        for frame in traceback.extract_tb(error.__traceback__)
    ]
    log("error", "fault", exception=type(error).__qualname__, traceback=frames[-20:], **fields)
    for cause in error.exceptions if isinstance(error, BaseExceptionGroup) else ():
        log_fault(cause, **fields)


class _LibraryHandler(logging.Handler):
    """Libraries' messages, without the arguments that would be filled into them."""

    def emit(self, record: logging.LogRecord) -> None:
        # A Python warning is "file:line: Category: text", and only the text can quote data.
        is_warning = record.name == "py.warnings"
        message = ": ".join(record.getMessage().split(": ")[:2]) if is_warning else str(record.msg)
        if record.exc_info and record.exc_info[1]:
            log_fault(record.exc_info[1], logger=record.name)
        else:
            level: LogLevel = "error" if record.levelno >= logging.ERROR else "warning"
            log(level, "library", logger=record.name, message=message)
