"""Validate params.yaml before any other stage runs, and write the plan that they depend on."""

import os
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, ValidationError, model_validator

from eventlens.corpora.settings import PUBLIC_NAMES, SAMPLE, Name, check_name, list_own_corpora
from eventlens.dialogue.settings import GeneratorSettings, Prompt, RoleSettings
from eventlens.documents import LINK_KINDS, LinkKind
from eventlens.features.settings import FeatureSettings
from eventlens.grounding.settings import LogisticSettings
from eventlens.relations.settings import RelationSettings
from eventlens.runtime.cache import digest_code, digest_files
from eventlens.runtime.errors import EventlensError, format_validation_error
from eventlens.runtime.files import write_json
from eventlens.runtime.settings import Settings
from eventlens.tagger.settings import Attention, DialogueAttention, TaggerSettings
from stages.common import PLAN, load_params, run_stage
from stages.outputs import DATA, OWN_DATA
from stages.settings import (
    TEST_ARTICLES,
    AnnotateSettings,
    ExportSettings,
    JointStageSettings,
)

# The code that nearly every stage imports. Stages depend on its digest, data/plan/core.json.
CORE_LIBRARY = (
    "documents.py",
    "storage.py",
    "text/words.py",
    "evaluation/metrics.py",
    "runtime",
    "corpora/summary.py",
    "tagger/settings.py",
    "training/settings.py",
)
CORE_SCRIPTS = ("common.py", "outputs.py")


class Params(Settings):
    """The schema of params.yaml."""

    corpus: Name
    news: Name
    links: dict[LinkKind, Name] = Field(min_length=len(LINK_KINDS))
    split_seed: int = Field(ge=0)
    prompt: Prompt
    further_training: bool
    utterances: int = Field(ge=1, le=5)
    attentions: list[DialogueAttention]
    attention: Attention
    seeds: list[Annotated[int, Field(ge=0)]] = Field(min_length=1)
    filter: TaggerSettings
    roles: RoleSettings
    generator: GeneratorSettings
    tagger: TaggerSettings
    features: FeatureSettings
    classify: LogisticSettings
    relations: RelationSettings
    joint: JointStageSettings
    export: ExportSettings
    annotate: AnnotateSettings

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.attention not in ("plain", *self.attentions):
            accepted = ", ".join(["plain", *self.attentions])
            raise ValueError(
                f"attention is {self.attention}, which is not trained. Add it to attentions, or "
                f"use: {accepted}."
            )
        if self.attentions and self.utterances > self.generator.turns:
            raise ValueError(
                f"utterances is {self.utterances}, but only {self.generator.turns} replies are "
                f"stored. Set generator.turns to {self.utterances} or more."
            )
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError(f"seeds has a duplicate: {self.seeds}.")
        return self


def main() -> None:
    try:
        params = Params.model_validate(load_params())
    except ValidationError as error:
        raise EventlensError(f"params.yaml: {format_validation_error(error)}") from error
    _check_own_data_is_present(params)
    _check_data_names(params)

    scripts = [Path(__file__).with_name(name) for name in CORE_SCRIPTS]
    write_json(PLAN / "core.json", [digest_code(*CORE_LIBRARY), digest_files(scripts)])
    write_json(PLAN / "dialogues.json", bool(params.attentions))
    write_json(PLAN / "roles.json", bool(params.attentions) and params.further_training)
    # DVC sees only a model's name, so stages also depend on the digest of a local model's files.
    for name, model in _get_models(params).items():
        digest = digest_files([Path(model)]) if Path(model).is_dir() else None
        write_json(PLAN / "models" / f"{name}.json", digest)


def _get_models(params: Params) -> dict[str, str]:
    return {
        "filter": params.filter.encoder,
        "generator": params.generator.model,
        "tagger": params.tagger.encoder,
        "parser": params.features.parser,
        "embedding": params.features.embedding_model,
        "joint": params.joint.model,
    }


def _check_own_data_is_present(params: Params) -> None:
    """Fail if a queued or temporary experiment lacks data that its workspace has in data/own.

    Such an experiment runs in a Git checkout, and DVC_ROOT is the workspace that it came from.
    """
    workspace = Path(os.environ.get("DVC_ROOT", "."))
    names = [params.corpus, params.news, *params.links.values(), params.annotate.articles]
    names += params.joint.list_named_corpora()
    files = [params.features.frame_model, params.features.semafor, *_get_models(params).values()]
    for path in [*(OWN_DATA / name for name in names), *map(Path, filter(None, files))]:
        if not path.exists() and (workspace / path).exists():
            raise EventlensError(
                f"{path} is not in Git, so this queued or temporary experiment has no copy of it. "
                f"Run `dvc add {path}` and `git add {path}.dvc`, or pass `-C {path}` to "
                "`dvc exp run`."
            )


def _check_data_names(params: Params) -> None:
    check_name("corpus", params.corpus, DATA)
    check_name("news", params.news, DATA)
    for kind, name in params.links.items():
        check_name(kind, name, DATA)
    _check_choice("annotate.articles", params.annotate.articles, [TEST_ARTICLES])
    for name in params.joint.list_named_corpora():
        _check_choice("A name in joint.corpora", name, [SAMPLE, *PUBLIC_NAMES])


def _check_choice(key: str, name: str, built_in_names: list[str]) -> None:
    if name not in (accepted := [*built_in_names, *list_own_corpora(DATA)]):
        raise EventlensError(
            f'{key} is "{name}". Accepted: {", ".join(accepted)}, or the name of a new directory '
            f"in {OWN_DATA}."
        )


if __name__ == "__main__":
    run_stage(main)
