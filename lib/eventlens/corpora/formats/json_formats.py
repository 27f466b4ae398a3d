"""Record schemas of published event corpora, each with its conversion to a document."""

from collections.abc import Iterator

from pydantic import AliasChoices, AliasPath, BaseModel, ConfigDict, Field

from eventlens.articles.dates import parse_date
from eventlens.corpora.context import LabeledSpan
from eventlens.corpora.tokens import Offsets, TextBuilder, align_tokens, detokenize
from eventlens.documents import Document
from eventlens.text.sentences import trim_span

type ConvertedRecord = tuple[Document, list[LabeledSpan]]


class Schema(BaseModel):
    """Part of a record. Unknown fields are ignored, and numeric ids become strings."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


class RecordFormat(Schema):
    """One record of a corpus format."""

    id: str = Field("", validation_alias=AliasChoices("sent_id", "wnd_id", "id", "doc_id"))
    doc_id: str | None = None

    def convert(self) -> ConvertedRecord:
        """Return the document without events, and the record's unverified triggers."""
        raise NotImplementedError

    def _build_sentence(self, text: str) -> Document:
        sentence = trim_span(text, 0, len(text))
        meta = None if self.doc_id is None else {"doc_id": self.doc_id}
        return Document(id=self.id, text=text, sentences=[sentence] if sentence else [], meta=meta)


class Phee(RecordFormat):
    """PHEE: each event is its trigger and then its arguments, as inclusive token ranges."""

    sentence: list[str]
    event: list[list[tuple[int, int, str]]]

    def convert(self) -> ConvertedRecord:
        builder = TextBuilder()
        builder.add_sentence(*detokenize(self.sentence, join_hyphens=True))
        triggers = []
        for event in filter(None, self.event):
            trigger, *arguments = (
                LabeledSpan(builder.get_offsets(0, first, last + 1), None, label)
                for first, last, label in event
            )
            triggers.append(trigger._replace(arguments=arguments))
        return self._build_sentence(builder.text), triggers


class _DesedEvent(Schema):
    start: int
    end: int
    text: str | None = None
    event_type: str


class Desed(RecordFormat):
    """DESED and FOSAED: offsets count tokens if there are `tokens`, and otherwise characters."""

    sentence: str | None = None
    tokens: list[str] | None = None
    events: list[_DesedEvent]

    def convert(self) -> ConvertedRecord:
        builder = TextBuilder(text="" if self.tokens else self.sentence or "")
        if self.tokens:
            builder.add_sentence(*align_tokens(self.tokens, self.sentence))
        triggers = []
        for event in self.events:
            offsets = event.start, event.end
            if self.tokens:
                offsets = builder.get_offsets(0, *offsets)
            triggers.append(LabeledSpan(offsets, event.text, event.event_type))
        return self._build_sentence(builder.text), triggers


class _TokenSpan(Schema):
    id: str | None = None
    start: int
    end: int
    text: str | None = None


class _OneIeArgument(Schema):
    role: str
    entity_id: str | None = None
    start: int | None = None
    end: int | None = None


class _OneIeMention(Schema):
    event_type: str
    trigger: _TokenSpan
    arguments: list[_OneIeArgument] | None = None


class OneIe(RecordFormat):
    """OneIE and TextEE: an argument has its own token range, or names an entity mention."""

    tokens: list[str]
    text: str | None = Field(None, validation_alias=AliasChoices("sentence", "text"))
    entity_mentions: list[_TokenSpan] = []
    event_mentions: list[_OneIeMention]

    def convert(self) -> ConvertedRecord:
        builder = TextBuilder()
        builder.add_sentence(*align_tokens(self.tokens, self.text))
        triggers = [
            LabeledSpan(
                builder.get_offsets(0, mention.trigger.start, mention.trigger.end),
                mention.trigger.text,
                mention.event_type,
                None
                if mention.arguments is None
                else list(self._convert_arguments(mention.arguments, builder)),
            )
            for mention in self.event_mentions
        ]
        return self._build_sentence(builder.text), triggers

    def _convert_arguments(
        self, arguments: list[_OneIeArgument], builder: TextBuilder
    ) -> Iterator[LabeledSpan]:
        entities = {entity.id: (entity.start, entity.end) for entity in self.entity_mentions}
        for argument in arguments:
            if argument.start is not None and argument.end is not None:
                token_range = argument.start, argument.end
            elif argument.entity_id in entities:
                token_range = entities[argument.entity_id]
            else:
                raise ValueError(
                    f'the argument "{argument.role}" has no start and end, and its entity_id '
                    f"{argument.entity_id!r} is not in entity_mentions."
                )
            yield LabeledSpan(builder.get_offsets(0, *token_range), None, argument.role)


class _OmniMention(Schema):
    mention: str | None = None
    position: Offsets


class _OmniArgument(Schema):
    role: str
    mentions: list[_OmniMention]


class _OmniTrigger(Schema):
    trigger_word: str | None = None
    position: Offsets
    arguments: list[_OmniArgument] | None = None

    def convert(self, event_type: str) -> LabeledSpan:
        arguments = [
            LabeledSpan(mention.position, mention.mention, argument.role)
            for argument in self.arguments or []
            for mention in argument.mentions
        ]
        is_annotated = self.arguments is not None
        return LabeledSpan(
            self.position, self.trigger_word, event_type, arguments if is_annotated else None
        )


class _OmniEvent(Schema):
    type: str
    triggers: list[_OmniTrigger]


class OmniEvent(RecordFormat):
    """OmniEvent's unified format, with character offsets."""

    text: str
    events: list[_OmniEvent] = []

    def convert(self) -> ConvertedRecord:
        triggers = [
            trigger.convert(event.type) for event in self.events for trigger in event.triggers
        ]
        return self._build_sentence(self.text), triggers


class _MavenSentence(Schema):
    sentence: str | None = None
    tokens: list[str]


class _MavenMention(Schema):
    trigger_word: str | None = None
    sent_id: int
    offset: Offsets


class _MavenEvent(Schema):
    type: str
    mention: list[_MavenMention]


class Maven(RecordFormat):
    """MAVEN: an article a record, with token offsets within a sentence."""

    title: str | None = None
    content: list[_MavenSentence]
    events: list[_MavenEvent] = []

    def convert(self) -> ConvertedRecord:
        builder = TextBuilder()
        for sentence in self.content:
            builder.add_sentence(*align_tokens(sentence.tokens, sentence.sentence))
        triggers = [
            LabeledSpan(
                builder.get_offsets(mention.sent_id, *mention.offset),
                mention.trigger_word,
                event.type,
            )
            for event in self.events
            for mention in event.mention
        ]
        document = Document(
            id=self.id, headline=self.title, text=builder.text, sentences=builder.sentences
        )
        return document, triggers


class _CasieSpan(Schema):
    start: int = Field(alias="startOffset")
    end: int = Field(alias="endOffset")
    text: str
    role: str | None = Field(None, validation_alias=AliasPath("role", "type"))

    def convert(self) -> LabeledSpan:
        return LabeledSpan((self.start, self.end), self.text, self.role)


class _CasieEvent(Schema):
    type: str
    subtype: str
    nugget: _CasieSpan
    argument: list[_CasieSpan] = []


class _CasieHopper(Schema):
    events: list[_CasieEvent] = []


class Casie(RecordFormat):
    """CASIE: an article a file, with character offsets."""

    sourcefile: str = ""
    content: str
    title: str | None = Field(None, validation_alias=AliasPath("info", "title"))
    date: str | None = Field(None, validation_alias=AliasPath("info", "date"))
    hoppers: list[_CasieHopper] = Field([], validation_alias=AliasPath("cyberevent", "hopper"))

    def convert(self) -> ConvertedRecord:
        triggers = [
            event.nugget.convert()._replace(
                label=f"{event.type}:{event.subtype}",
                arguments=[argument.convert() for argument in event.argument],
            )
            for hopper in self.hoppers
            for event in hopper.events
        ]
        document = Document(
            id=self.sourcefile.removesuffix(".txt"),
            headline=self.title,
            date=parse_date(self.date),
            text=self.content,
        )
        return document, triggers
