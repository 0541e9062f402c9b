"""How the package tells its caller of failures, and of what was skipped or guessed."""

import logging

logger = logging.getLogger("xplainer")


class Error(Exception):
    """A capture could not be read or converted. The text names the file and the cause."""
