"""Train and score the paper's foreground classifier."""

from eventlens.features.settings import GROUPS
from eventlens.features.tables import read_features
from eventlens.grounding.settings import LogisticSettings
from eventlens.grounding.training import train_logistic
from stages.common import get_param, run_stage
from stages.outputs import CLASSIFIER, FEATURES, NEWS, read_corpus


def main() -> None:
    settings = get_param("classify", LogisticSettings)
    splits = read_corpus(NEWS)
    features = read_features(FEATURES, GROUPS)
    train_logistic(splits, features, settings).save(CLASSIFIER)


if __name__ == "__main__":
    run_stage(main)
