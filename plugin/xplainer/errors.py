"""How the package tells its caller of failures, and of what was skipped or guessed."""

import logging
import re

_PASSWORD = re.compile(r"(://[^/\s:@]*):[^/\s]*@")
# A query ends with its word, less the sentence's punctuation, or with its link of a chain.
# An object's version is no secret, and tells which file is meant.
_QUERY = re.compile(r"""\?(?!versionid=[^&\s]*(\s|$))\S+?(?=::|[:;,'")]*(\s|$))""", re.IGNORECASE)


def without_secrets(text: str) -> str:
    """`text` without the passwords and the queries, such as signatures, of the addresses in it."""
    before, separator, rest = text.partition("://")
    return before + _PASSWORD.sub(r"\1@", _QUERY.sub("", separator + rest))


class Error(Exception):
    """A capture could not be read or converted. The text names the file and the cause."""

    def __init__(self, message: object = "") -> None:
        super().__init__(without_secrets(str(message)))


class InputError(Error):
    """The program ran to its end, and reported that it could not read or write something."""


def _hide_secrets(record: logging.LogRecord) -> bool:
    record.msg, record.args = without_secrets(record.getMessage()), None
    return True


logger = logging.getLogger("xplainer")
logger.addFilter(_hide_secrets)
