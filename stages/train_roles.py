"""Train a generator for each role of the corpus's conversations."""

from collections.abc import Sequence
from functools import cache

from eventlens.dialogue.roles import Roles, train_roles
from eventlens.dialogue.settings import GeneratorSettings, RoleSettings
from eventlens.storage import read_conversations
from eventlens.tagger.tagger import Tagger
from eventlens.training.loop import is_main_process
from stages.common import get_param, is_planned, run_training_stage
from stages.outputs import (
    CORPUS,
    FILTER,
    ROLES,
    read_language,
)


@cache
def event_filter() -> Tagger:
    return Tagger.load(FILTER / "tagger")


def has_event(texts: Sequence[str]) -> list[bool]:
    return [bool(tagged.events) for tagged in event_filter().tag(texts)]


def main() -> None:
    roles = Roles.untrained("further_training is false, or no tagger reads dialogues")
    if is_planned("roles"):
        conversations = read_conversations(CORPUS / "conversations.parquet")
        generator = get_param("generator", GeneratorSettings)
        settings = get_param("roles", RoleSettings)
        roles = train_roles(conversations, has_event, read_language(), generator, settings)
    if is_main_process():
        roles.save(ROLES)
        if not roles.models:
            print(f"No role models were trained: {roles.metrics['reason']}.")


if __name__ == "__main__":
    run_training_stage(main)
