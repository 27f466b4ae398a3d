"""The `eventlens` command. Each subcommand imports what it needs, so that `--help` is fast."""

import json
import logging
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from eventlens import __version__
from eventlens.cli.annotate import annotate, report
from eventlens.cli.stories import stories
from eventlens.runtime.errors import EventlensError, require_extra
from eventlens.runtime.process import exit_on_sigterm

MAX_PROBLEMS_SHOWN = 10  # of each kind

app = typer.Typer(
    help="Find the events in news articles: who did what to whom, where and when.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(annotate)
app.command()(stories)
app.command()(report)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"eventlens {__version__}")
        raise typer.Exit


@app.callback()
def declare_global_options(
    version: Annotated[
        bool,
        Option("--version", callback=_print_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    pass


@app.command()
def check(
    corpus: Annotated[str, Argument(help="A directory, a file, or a name as in params.yaml.")],
) -> None:
    """Print the statistics of a corpus, and its problems."""
    from eventlens.corpora.loading import load_corpus, load_directory, load_file
    from eventlens.corpora.validation import list_problems, require_trainable, summarize_corpus

    if (path := Path(corpus)).exists():
        loaded = load_directory(path) if path.is_dir() else load_file(path)
    else:
        loaded = load_corpus(corpus, Path("data"))
    _print_json(summarize_corpus(loaded).to_dict())
    for kind, messages in list_problems(loaded).items():
        typer.echo(f"\n{kind.replace('_', ' ')}: {len(messages):,}", err=True)
        for message in messages[:MAX_PROBLEMS_SHOWN]:
            typer.echo(f"  {message}", err=True)
    require_trainable(loaded, single_split=path.is_file())


@app.command()
def score(
    gold: Annotated[Path, Argument(exists=True, help="In any corpus format.")],
    predicted: Annotated[Path, Argument(exists=True, help="From annotate: .jsonl or .parquet.")],
) -> None:
    """Score predicted events against gold ones, in percent."""
    from eventlens.corpora.loading import read_file
    from eventlens.evaluation.articles import score_articles

    _print_json(score_articles(read_file(gold), read_file(predicted)))


@app.command()
def init(directory: Annotated[Path, Argument(help="A new or empty directory.")]) -> None:
    """Create a DVC project that trains models."""
    from eventlens.cli.project import create_project

    require_extra("papers", "A training project")
    is_committed = create_project(directory)
    typer.echo(f"Created {directory}. Run `dvc repro` in it to train every model on the sample.")
    if not is_committed:
        typer.echo("Git made no first commit. Run `git commit` there before `dvc exp run`.")


@app.command()
def train_frames(
    source: Annotated[
        Path, Argument(exists=True, help="NLTK's framenet_v17, or an archive of it.")
    ],
    out: Annotated[Path, Option(help="The model's file, for features.frame_model.")],
) -> None:
    """Train the frame identifier on FrameNet 1.7."""
    require_extra("papers", "Training the frame identifier")
    from eventlens.features.frames import training

    _print_json(training.train_frames(source, out))


def _print_json(value: Any) -> None:
    typer.echo(json.dumps(value, indent=2, ensure_ascii=False))


def main() -> None:
    """Run the command in `sys.argv`, and exit. An expected error prints no traceback."""
    exit_on_sigterm()
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("note: %(message)s"))
    logger = logging.getLogger("eventlens")
    logger.addHandler(handler)
    try:
        app(prog_name="eventlens")
    except (EventlensError, OSError) as error:
        sys.exit(f"error: {error}")
    finally:
        logger.removeHandler(handler)
