"""Where FTP differs from other stores."""

import ftplib
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from typing import Any


def is_dropped(filesystem: Any) -> bool:
    """Whether it is FTP, and the server has ended the connection, as it does with idle ones.

    This is asked beforehand, since fsspec can take the server's farewell for an empty folder.
    """
    if filesystem.protocol != "ftp":
        return False
    try:
        filesystem.ftp.voidcmd("NOOP")
    except ftplib.all_errors:
        return True
    return False


def parsed_time(modify: str) -> datetime | None:
    """A listing's `modify`: as MLSD gives it, or from a server without MLSD as `ls -l` does."""
    now = datetime.now(timezone.utc)
    readings = [
        (modify.partition(".")[0], "%Y%m%d%H%M%S"),
        (modify, "%b %d %Y"),
        # A recent file's year is left out. The server's clock may be in any time zone.
        (f"{now.year} {modify}", "%Y %b %d %H:%M"),
        (f"{now.year - 1} {modify}", "%Y %b %d %H:%M"),
    ]
    for text, form in readings:
        with suppress(ValueError):
            time = datetime.strptime(text, form).replace(tzinfo=timezone.utc)
            if ":" not in modify or time < now + timedelta(days=1):
                return time
    return None
