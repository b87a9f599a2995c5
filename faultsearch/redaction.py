"""Keeps credentials out of what a run stores."""

import os
import re

SECRET_NAME = re.compile(r"secret|token$|passw|credential|(api|access|private)_?key|_key$", re.I)
# A shorter value is a switch such as "true", which is everywhere in ordinary text.
SHORTEST_SECRET = 8
PASSWORD_IN_URL = re.compile(r"(?<=://)([^\s/:@]*):[^\s/@]+@")


def redacted(text: str) -> str:
    """The text without the values of secret environment variables, and without URLs' passwords."""
    for name, value in os.environ.items() if text else ():
        if len(value) >= SHORTEST_SECRET and SECRET_NAME.search(name):
            text = text.replace(value, f"<{name}>")
    return PASSWORD_IN_URL.sub(r"\1:<password>@", text)
