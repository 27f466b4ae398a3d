import pytest

from eventlens.inference.bundle import JOINT, PRETRAINED_DIRECTORY
from eventlens.inference.model import JointModel


@pytest.fixture(scope="session")
def pretrained_model():
    return JointModel.load(PRETRAINED_DIRECTORY / JOINT)
