"""The data model of a story. Articles are referred to by `Document.id`, which must be unique."""

import datetime

from pydantic import BaseModel, Field

from eventlens.documents import Factuality, Ground, Span


class Mention(Span):
    """The trigger span of an event in one article."""

    article: str
    event: int = Field(ge=0)  # index in that article's `Document.events`


class Claim(BaseModel):
    """One value of a disputed field, with the articles that report it."""

    value: str  # a TIMEX3 value, a factuality, or an argument's text such as "12 people"
    articles: list[str]


class Disagreement(BaseModel):
    """Incompatible values that sources report for one event."""

    field: str  # "date", "factuality", or "count" for a quantity such as a death toll
    claims: list[Claim]  # two or more, the most widely reported first


class StoryEvent(BaseModel):
    """One event of a story. A field holds the value that most sources report, or `None`."""

    rank: int = Field(ge=1)  # 1 is the foreground event that most articles mention
    trigger: str  # the trigger text in `sentence`
    type: str | None = None
    date: str | None = None  # a TIMEX3 value
    date_start: datetime.date | None = None
    date_end: datetime.date | None = None  # inclusive
    agent: str | None = None
    patient: str | None = None
    place: str | None = None
    factuality: Factuality | None = None
    ground: Ground | None = None
    frame: str | None = None
    sentence: str  # the best sentence, which contains `mentions[0]`
    sentence_start: int = Field(0, ge=0)  # offset of `sentence` in the article of `mentions[0]`
    foreground_count: int = Field(0, ge=0)  # articles that put the event in the foreground
    sources: list[str]  # ids of the articles that mention the event, oldest first
    disagreements: list[Disagreement] = []
    mentions: list[Mention] = Field(min_length=1)  # the best mention first


class Story(BaseModel):
    """Articles on one subject, and their events."""

    id: str
    title: str
    articles: list[str]  # oldest first; undated articles last
    events: list[StoryEvent]  # the timeline: by date, then undated events by rank

    def get_top_events(self, count: int = 10) -> list[StoryEvent]:
        """Return the `count` highest-ranked events, in rank order."""
        return sorted(self.events, key=lambda event: event.rank)[:count]
