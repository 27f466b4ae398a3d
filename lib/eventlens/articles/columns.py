"""Matching a user's column names to an article's text, id, headline and date."""

import re
from collections.abc import Container, Iterable
from functools import lru_cache

from eventlens.articles.settings import ReadingOptions

# The normalized default names of each field, by decreasing priority.
DEFAULT_NAMES = {
    "text": ("text", "body", "content", "articletext", "fulltext", "bodytext", "maintext",
             "articlebody", "rawtext", "article", "正文"),
    "id": ("id", "docid", "documentid", "articleid"),
    "headline": ("headline", "title", "标题"),
    "date": ("date", "published", "publishedat", "publisheddate", "publishdate", "publicationdate",
             "pubdate", "datepublished", "datepublish", "日期"),
}  # fmt: skip
_IGNORED_CHARACTERS = re.compile(r"[\s_.\ufeff\u200b-]")


def normalize_name(name: str) -> str:
    """Return the column `name` without case, spaces, hyphens, periods and underscores."""
    return _IGNORED_CHARACTERS.sub("", name.casefold())


def get_named_columns(options: ReadingOptions) -> dict[str, str]:
    """Return the column of each field for which `options` names one."""
    return {field: name for field in DEFAULT_NAMES if (name := getattr(options, f"{field}_column"))}


@lru_cache(maxsize=64)
def find_columns(names: tuple[str, ...], options: ReadingOptions) -> dict[str, list[str]]:
    """Match column names to fields.

    Args:
        names: The columns of a table, or the keys of a record.
        options: May name a field's column, which then replaces that field's default names.

    Returns:
        For each field that has any, its columns by decreasing priority. The result is cached:
        do not modify it.
    """
    by_key: dict[str, list[str]] = {}
    for name in names:
        by_key.setdefault(normalize_name(name), []).append(name)
    named = {field: normalize_name(name) for field, name in get_named_columns(options).items()}
    columns = {}
    for field, defaults in DEFAULT_NAMES.items():
        keys = (
            [named[field]] if field in named else [k for k in defaults if k not in named.values()]
        )
        if matches := [name for key in keys for name in by_key.get(key, ())]:
            columns[field] = matches
    return columns


def require_columns(names: Iterable[str], options: ReadingOptions) -> None:
    """Raise ValueError if `names` lacks the text column, or a column that `options` names."""
    names = tuple(filter(None, names))
    columns = find_columns(names, options)
    for field, name in {"text": "text", **get_named_columns(options)}.items():
        if field not in columns:
            raise ValueError(
                f'there is no "{name}" column or field among: {", ".join(names):.300}. '
                f"Name the one that holds the {field} with --{field}-column."
            )


def make_unique(name: str, used_names: Container[str]) -> str:
    """Return `name`, followed by " (column)" as often as needed to be outside `used_names`."""
    while name in used_names:
        name += " (column)"
    return name
