"""Logs of the long-running processes: one JSON object a line, on stderr."""

import json
import logging
from datetime import UTC, datetime


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


def log_as_json() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    # Libraries stay at warnings: below that they log whole URLs and message bodies.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in ("geotag", "geotag_workers"):
        logging.getLogger(package).setLevel(logging.INFO)
