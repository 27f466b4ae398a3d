"""Fine-tune the joint model on its corpora, and export it to ONNX."""

import logging

from eventlens.joint.training import train_joint
from eventlens.runtime.files import write_json
from stages.common import get_param, run_training_stage
from stages.outputs import JOINT, list_joint_corpora, read_corpus, write_metrics
from stages.settings import JointStageSettings


def main() -> None:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it warns that torchvision is absent
    corpora = {name: read_corpus(path) for name, path in list_joint_corpora().items()}
    if not corpora:
        write_metrics(JOINT, {"trained": False})
    elif result := train_joint(corpora, get_param("joint", JointStageSettings), JOINT / "model"):
        write_json(JOINT / "curve.json", result.curve)
        write_metrics(JOINT, {"trained": True, **result.model_dump()["scores"]})


if __name__ == "__main__":
    run_training_stage(main)
