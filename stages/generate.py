"""Generate a dialogue about every sentence of the corpus."""

from eventlens.dialogue.generator import Generator, compute_generation_metrics, generate_dialogues
from eventlens.dialogue.settings import GeneratorSettings, Prompt
from eventlens.documents import flatten_splits
from eventlens.runtime.files import write_atomically
from eventlens.storage import write_dialogues
from stages.common import get_param, is_planned, run_stage
from stages.outputs import CORPUS, DIALOGUES, ROLES, read_corpus, read_language, write_metrics


def main() -> None:
    settings = get_param("generator", GeneratorSettings)
    language = read_language()
    prompt: Prompt = get_param("prompt", Prompt)
    with write_atomically(DIALOGUES) as directory:
        dialogues, metrics = {}, {"generated": False}
        if is_planned("dialogues"):
            documents = flatten_splits(read_corpus(CORPUS))
            generator = Generator.create(directory / "generator", settings, prompt, language, ROLES)
            dialogues = generate_dialogues(generator, documents)
            metrics = {"generated": True, **compute_generation_metrics(generator, dialogues)}
        write_dialogues(directory / "dialogues.parquet", dialogues)
        write_metrics(directory, metrics)


if __name__ == "__main__":
    run_stage(main)
