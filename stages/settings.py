"""The sections of params.yaml that configure the pipeline itself and not the library."""

from typing import Annotated, Literal

from pydantic import Field

from eventlens.articles.settings import ReadingOptions
from eventlens.corpora.settings import Name
from eventlens.joint.settings import JointSettings
from eventlens.runtime.settings import Settings

AUTO = "auto"
TEST_ARTICLES = "test"

type CorpusNames = Literal["auto"] | Annotated[list[Name], Field(min_length=1)]


class JointStageSettings(JointSettings):
    """The `joint` section: the training settings, and the corpora to train on."""

    corpora: CorpusNames = "auto"

    def list_named_corpora(self) -> list[str]:
        """Return the names in `corpora`, or an empty list if it is `auto`."""
        return [] if self.corpora == "auto" else self.corpora


class ExportSettings(Settings):
    """The `export` section: what the bundle holds beside the joint model."""

    tagger: bool = True


class AnnotateSettings(Settings):
    """The `annotate` section: the articles that the exported bundle is run on."""

    articles: Name = Field(TEST_ARTICLES, min_length=1)  # or a directory in data/own/
    max_test_articles: int | None = Field(200, ge=1)
    reading: ReadingOptions = ReadingOptions()
