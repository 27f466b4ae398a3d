"""`eventlens annotate` and `eventlens report`: from arguments to an output."""

import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from eventlens.cli.options import Inputs, ModelOption, RayOption, add_reading_options
from eventlens.runtime.errors import InputError

STANDARD_OUTPUT = "-"


@add_reading_options
def annotate(
    inputs: Inputs,
    model: ModelOption = None,
    out: Annotated[
        str,
        Option(
            metavar="PATH",
            help="A .jsonl, .parquet, .csv or .html file; - for JSON Lines on standard output; "
            "or DIRECTORY/ or s3://BUCKET/PREFIX/ for one Parquet shard per input file.",
        ),
    ] = STANDARD_OUTPUT,
    table: Annotated[
        Literal["events", "links"] | None,
        Option(help="Write a flat table, with one event or link per row, as .csv or .parquet."),
    ] = None,
    ray: RayOption = None,
    links: Annotated[bool, Option(help="Link the events. It is faster without.")] = True,
    *,
    reading: dict[str, Any],
) -> None:
    """Find the events of articles, with their types, participants, dates and links."""
    from eventlens.articles.writing import get_writer, write_lines, write_output
    from eventlens.cli.run import CommandRun, print_status
    from eventlens.runtime.files import explain_full_filesystem

    is_sharded = out.endswith(("/", os.sep)) or "://" in out
    if table and (is_sharded or out == STANDARD_OUTPUT):
        raise InputError(f"--table {table} requires --out to be a .csv or .parquet file.")
    with CommandRun(inputs, reading) as run:
        if is_sharded:
            from eventlens.cli.shards import annotate_shards

            annotate_shards(run, run.load_annotator(model, links), out, ray)
        elif out == STANDARD_OUTPUT:
            stream = sys.stdout.buffer
            # Ray logs to standard output.
            with redirect_stdout(sys.stderr), explain_full_filesystem("Standard output"):
                write_lines(stream, run.annotate(run.read(), model, ray, links))
            print_status(f"Wrote {run.counters}, to standard output.")
        else:
            get_writer(path := Path(out), table)  # rejects an unsupported output before any work
            run.protect_inputs(path)
            documents = run.annotate(run.read(), model, ray, links)
            written = write_output(path, documents, run.is_complete, table)
            unchanged = f" {out} was left unchanged." if written != path else ""
            print_status(f"Wrote {run.counters}, to {written}.{unchanged}")


def report(
    inputs: Annotated[
        list[str], Argument(help="Output of annotate: .jsonl or .parquet files, or directories.")
    ],
    out: Annotated[Path, Option(metavar="PATH", help="The .html file to write.")],
    stories: Annotated[
        Path | None,
        Option(metavar="PATH", exists=True, help="The .jsonl output of stories for the articles."),
    ] = None,
) -> None:
    """Render saved results as a page, without running a model."""
    from eventlens.articles.writing import get_partial_path
    from eventlens.cli.run import CommandRun, print_status
    from eventlens.report.articles import write_saved_result

    with CommandRun(inputs, {}) as run:
        run.protect_inputs(out)
        documents = list(run.counters.count(run.read()))
        path = out if run.is_complete() or not out.exists() else get_partial_path(out)
        run.summary.annotated_count = 0  # expected here, so it needs no note
        write_saved_result(path, documents, stories)
        print_status(f"Wrote {run.counters}, to {path}.")
