"""Articles within formatted text: saved web pages and Nexis exports."""

import re
from collections.abc import Iterator

from eventlens.articles.records import LocatedRecord, Record, handle_record_errors
from eventlens.runtime.errors import ErrorHandler, InputError

_DOCUMENT_END = re.compile(r"^[ \t]*End of Document[ \t]*$", re.MULTILINE)
_BODY_START = re.compile(r"^[ \t]*Body[ \t]*$", re.MULTILINE)
_BODY_END = re.compile(r"^(?:(?:Graphic|Classification)[ \t]*$|Load-Date:)", re.MULTILINE)
# Exports of LexisNexis Academic number their documents, and have no "Body" line.
_DOCUMENT_NUMBER = re.compile(r"^[ \t\f]*\d+ of \d+ DOCUMENTS?[ \t]*$", re.MULTILINE)
_NUMBERED_FIELD = re.compile(
    r"(?:BYLINE|SECTION|LENGTH|DATELINE|HIGHLIGHT|LOAD-DATE|LANGUAGE|GRAPHIC|URL|CORRECTION"
    r"|(?:PUBLICATION|DOCUMENT)-TYPE|JOURNAL-CODE):"
)
_FIELD = re.compile(r"([A-Z][A-Za-z -]{1,24}):\s+(\S.*)")
_DATE_LINE = re.compile(r"(?:[A-Z][a-z]+ \d\d?,|\d\d? [A-Z][a-z]+) \d{4}\b")
_MONTH_LINE = re.compile(r"[A-Z][a-z]+,? \d{4}$")


def parse_web_page(html: bytes | str, name: str) -> Record:
    """Return the main text and metadata of the page `html`, whose file is `name`."""
    import trafilatura

    page = trafilatura.bare_extraction(
        html,
        with_metadata=True,
        include_comments=False,
        # The extensive search falls back on any date in the page, such as a copyright year.
        date_extraction_params={"extensive_search": False, "original_date": True},
    )
    if page is None or isinstance(page, dict) or not page.text:
        raise InputError(f"{name}: the page has no article text.")
    paragraphs = [line for line in page.text.split("\n") if line.strip()]
    if len(paragraphs) > 1 and paragraphs[0] == page.title:
        del paragraphs[0]
    meta = {"url": page.url, "author": page.author, "source": page.sitename}
    record = {"text": "\n\n".join(paragraphs), "headline": page.title, "date": page.date}
    return record | {key: value for key, value in meta.items() if value}


def is_nexis_export(text: str) -> bool:
    """Return whether `text` has the document separators and the fields of a Nexis export."""
    if "End of Document" not in text and " DOCUMENT" not in text:
        return False
    text = _normalize_newlines(text)
    if _DOCUMENT_END.search(text):
        return bool(_BODY_START.search(text))
    return bool(_DOCUMENT_NUMBER.search(text)) and "\nLENGTH:" in text


def parse_nexis_export(text: str, name: str, on_fault: ErrorHandler) -> Iterator[LocatedRecord]:
    """Yield the articles in `text`, the Nexis export `name`; invalid ones go to `on_fault`."""
    text = _normalize_newlines(text)
    if _DOCUMENT_END.search(text) or not _DOCUMENT_NUMBER.search(text):
        *parts, remainder = _DOCUMENT_END.split(text)
        parse = _parse_document
    else:
        parts, remainder = _DOCUMENT_NUMBER.split(text)[1:], ""
        parse = _parse_numbered_document
    for number, part in enumerate(parts, 1):
        location = f"{name}, article {number}"
        with handle_record_errors(location, on_fault):
            yield location, parse(part)
    if remainder.strip():
        cause = 'it is truncated: there is no "End of Document" line.'
        on_fault(InputError(f"{name}, article {len(parts) + 1}: {cause}"))


def _normalize_newlines(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text).replace("\ufeff", "")


def _split_lines(text: str) -> list[str]:
    return [" ".join(line.split()) for line in text.split("\n") if line.strip()]


def _parse_fields(lines: list[str]) -> Record:
    """Return the "Name: value" lines as fields, and the other `lines` as the field "notes"."""
    fields: Record = {}
    notes = []
    for line in lines:
        if (match := _FIELD.fullmatch(line)) and match[1].lower() not in fields:
            fields[match[1].lower()] = match[2]
        else:
            notes.append(line)
    return fields | ({"notes": "\n".join(notes)} if notes else {})


def _find_date_line(lines: list[str]) -> tuple[int, str | None]:
    """Return the index of the last line that starts with a date, and that date if it is a day."""
    for index in reversed(range(1, len(lines))):
        if match := _DATE_LINE.match(lines[index]):
            return index, match[0]
        if _MONTH_LINE.match(lines[index]):
            return index, None
    return min(2, len(lines)), None


def _parse_document(text: str) -> Record:
    """Parse: headline, publication, date, fields, "Body", the text, and further fields."""
    front, *rest = _BODY_START.split(text, maxsplit=1)
    if not rest:
        raise ValueError('the document has no "Body" line.')
    body_end = match.start() if (match := _BODY_END.search(rest[0])) else len(rest[0])
    lines = _split_lines(front)
    index, date = _find_date_line(lines)
    # The export's table of contents may precede the first headline.
    headline, source, *_ = [*lines[max(index - 2, 0) : index], None, None]
    fields = _parse_fields(lines[index + bool(date) :] + _split_lines(rest[0][body_end:]))
    body = rest[0][:body_end].strip()
    return {"source": source, **fields, "headline": headline, "date": date, "text": body}


def _parse_numbered_document(text: str) -> Record:
    """Parse the paragraphs: publication, date, headline, fields, the text, and further fields."""
    paragraphs = [part.strip() for part in re.split(r"\n(?:[ \t]*\n)+", text) if part.strip()]
    lines = [" ".join(paragraph.split()) for paragraph in paragraphs]
    field_indices = [index for index, line in enumerate(lines) if _NUMBERED_FIELD.match(line)]
    if not field_indices:
        raise ValueError('the document has no field such as "LENGTH:".')
    start = first_field = field_indices[0]
    while start < len(lines) and _NUMBERED_FIELD.match(lines[start]):
        start += 1
    end = next((i for i in field_indices if i > start), len(lines))
    index, date = _find_date_line(lines[:first_field])
    fields = _parse_fields(lines[first_field:start] + lines[end:])
    headline, body = " ".join(lines[index + 1 : first_field]), "\n\n".join(paragraphs[start:end])
    return {"source": lines[0], **fields, "headline": headline, "date": date, "text": body}
