"""Train and score the model for one kind of link."""

from eventlens.documents import LinkKind
from eventlens.relations.inputs import FeaturizedCorpus
from eventlens.relations.settings import RelationSettings
from eventlens.relations.training import train_links
from stages.common import get_param, run_stage
from stages.outputs import LINK_FEATURES, RELATIONS


def main(kind: LinkKind) -> None:
    settings = get_param("relations", RelationSettings)
    groups = settings.get_groups(kind)
    corpus = FeaturizedCorpus.load(LINK_FEATURES / kind, groups)
    news = FeaturizedCorpus.load(LINK_FEATURES / "news", groups) if kind == "coreference" else None
    train_links(corpus, kind, settings, news).save(RELATIONS / kind)


if __name__ == "__main__":
    run_stage(main)
