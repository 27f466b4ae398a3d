"""The JVM of a worker process."""

import re
from collections.abc import Iterable
from pathlib import Path

import jpype

_OPTIONS = (
    "-Xmx640m",
    "-Xms128m",
    "-XX:+UseSerialGC",  # each worker uses one core
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",  # otherwise a killed JVM leaves a file behind
    "-XX:+ExitOnOutOfMemoryError",  # the tools would catch it and return partial results
    "-Djava.awt.headless=true",
    "-Duser.language=en",  # week numbers and case mapping depend on the locale
    "-Duser.country=US",
    "-Duser.timezone=UTC",
    "--enable-native-access=ALL-UNNAMED",
)


def start_jvm(jars: Iterable[Path]) -> None:
    """Start the JVM of JAVA_HOME, which the pool sets for its workers, with `jars` as classpath."""
    jpype.startJVM(*_OPTIONS, classpath=list(jars), convertStrings=True)


_ASTRAL_CHARACTER = re.compile("[\U00010000-\U0010ffff]")


def mask_astral_characters(text: str) -> str:
    """Return `text` with each non-BMP character replaced, so that UTF-16 offsets equal code points.

    The replacement is a private-use character, which both tools ignore, as they do emoji.
    """
    return _ASTRAL_CHARACTER.sub("\ue000", text)
