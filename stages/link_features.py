"""Give each link corpus its features and predicted foreground labels."""

from eventlens.documents import LINK_KINDS
from eventlens.features.settings import FeatureSettings
from eventlens.relations.inputs import CorpusFeaturizer, FeaturizedCorpus
from eventlens.relations.settings import RelationSettings
from eventlens.runtime.files import write_atomically
from eventlens.storage import read_splits
from stages.common import get_param, run_stage
from stages.outputs import (
    CLASSIFIER,
    FEATURES,
    LINK_CORPORA,
    LINK_FEATURES,
    NEWS,
    Metrics,
    read_corpus,
    write_metrics,
)


def main() -> None:
    settings = get_param("relations", RelationSettings)
    featurizer = CorpusFeaturizer(
        read_splits(CLASSIFIER / "predictions.parquet"),
        FEATURES,
        CLASSIFIER / "classifier",
        get_param("features", FeatureSettings),
    )
    metrics: Metrics = {}
    with write_atomically(LINK_FEATURES) as directory:
        for kind in LINK_KINDS:
            splits = read_corpus(LINK_CORPORA / kind)
            featurizer.featurize(splits, settings.get_groups(kind)).save(directory / kind)
            metrics[kind] = featurizer.count_origins(splits)
        test = read_corpus(NEWS)["test"]  # for the chain baseline
        features = featurizer.get_features(test, settings.get_groups("coreference"))
        FeaturizedCorpus({"test": test}, features).save(directory / "news")
        write_metrics(directory, metrics)


if __name__ == "__main__":
    run_stage(main)
