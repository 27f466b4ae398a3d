"""The `export` stage: quantize the student, tune its thresholds and score it on dev."""

import shutil

from eventlens.inference.bundle import CARD, JOINT, write_manifest
from eventlens.inference.model import JointModel
from eventlens.joint.checkpoints import load_checkpoint
from eventlens.joint.export import TorchBackend
from eventlens.joint.training import export_model, score_corpus
from eventlens.runtime.files import read_json, write_atomically, write_json
from pretraining.prepare import ROOT, read_corpora
from pretraining.train import CHECKPOINT, CURVE_FILE

BUNDLE = ROOT / "bundle"


def main() -> None:
    corpora, checkpoint = read_corpora(), load_checkpoint(CHECKPOINT)
    with write_atomically(BUNDLE) as directory:
        quantized = export_model(checkpoint, corpora.values(), directory / JOINT)
        shutil.copyfile(ROOT / "card.md", directory / CARD)
        write_manifest(directory)
    unquantized = JointModel(quantized.assets, TorchBackend(checkpoint.network))
    dev_scores = {
        precision: {name: score_corpus(model, corpus, "dev") for name, corpus in corpora.items()}
        for precision, model in {"int8": quantized, "fp32": unquantized}.items()
    }
    metrics = {
        "dev": dev_scores,
        "thresholds": quantized.config.thresholds.model_dump(),
        "curve": read_json(CHECKPOINT / CURVE_FILE),
    }
    write_json(ROOT / "metrics.json", metrics)


if __name__ == "__main__":
    main()
