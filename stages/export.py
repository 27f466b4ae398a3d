"""Export the joint model, and the chosen tagger if `export.tagger` is true, as a bundle."""

from collections.abc import Iterator

from eventlens.corpora.summary import read_summary
from eventlens.export.bundle import ModelDirectories, export_bundle
from eventlens.export.card import Provenance, Score
from eventlens.inference.bundle import PRETRAINED
from eventlens.runtime.errors import InputError
from stages import outputs
from stages.common import get_param, run_stage
from stages.settings import ExportSettings

TAGGER_PARAMS = ["attention", "seeds", "tagger"]
DIALOGUE_PARAMS = ["prompt", "further_training", "utterances", "roles", "generator"]


def main() -> None:
    attention = get_param("attention", str)
    has_tagger = get_param("export", ExportSettings).tagger
    joint_corpora = outputs.list_joint_corpora()
    if not (has_tagger or joint_corpora):
        raise InputError(
            "The corpus is Chinese, so there is no joint model. Set export.tagger=true."
        )

    corpora = {name: read_summary(path) for name, path in joint_corpora.items()}
    scores = list(_read_joint_scores()) if joint_corpora else []
    keys = ["joint"] if joint_corpora else []
    if has_tagger:
        corpus = read_summary(outputs.CORPUS)
        corpora[corpus.name] = corpus
        scores += _read_tagger_scores(attention, corpus.name)
        keys += TAGGER_PARAMS if attention == "plain" else TAGGER_PARAMS + DIALOGUE_PARAMS
    provenance = Provenance(
        corpora=list(corpora.values()),
        scores=scores,
        parameters={key: get_param(key, object) for key in keys},
        derives_from_pretrained=bool(joint_corpora) and get_param("joint.model", str) == PRETRAINED,
    )
    models = ModelDirectories(
        joint=outputs.JOINT / "model" if joint_corpora else None,
        tagger=outputs.TAGGERS / attention / "tagger" if has_tagger else None,
        generator=outputs.DIALOGUES / "generator",
    )
    if notice := export_bundle(outputs.BUNDLE, models, provenance):
        print(notice)


def _read_joint_scores() -> Iterator[Score]:
    metrics = outputs.read_metrics(outputs.JOINT)
    for corpus, dev in metrics["dev"].items():
        test = metrics["test"][corpus]
        for name in dev | test:
            yield Score("joint", corpus, name, dev.get(name), test.get(name))


def _read_tagger_scores(attention: str, corpus: str) -> Iterator[Score]:
    metrics = outputs.read_metrics(outputs.TAGGERS / attention)
    for key, name in {"trig_i": "Trig-I", "trig_c": "Trig-C"}.items():
        yield Score("tagger", corpus, name, metrics["dev"][key]["f1"], metrics["test"][key]["f1"])


if __name__ == "__main__":
    run_stage(main)
