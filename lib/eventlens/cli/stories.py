"""`eventlens stories`: from raw or annotated articles to one timeline for each story."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from eventlens.cli.options import Inputs, ModelOption, RayOption, add_reading_options


@add_reading_options
def stories(
    inputs: Inputs,
    out: Annotated[Path, Option(metavar="PATH", help="A .html, .csv, .jsonl or .parquet file.")],
    story_column: Annotated[
        str | None,
        Option(
            metavar="NAME", help="The column that assigns articles to stories, if there is one."
        ),
    ] = None,
    model: ModelOption = None,
    ray: RayOption = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Group articles into stories, each with one timeline of its events."""
    from eventlens.articles.writing import get_partial_path
    from eventlens.cli.run import CommandRun, print_note, print_status
    from eventlens.stories.building import build_stories, get_story_ids, prepare_articles
    from eventlens.stories.writing import get_output_suffix, write_stories
    from eventlens.text.words import format_count

    get_output_suffix(out)  # rejects an unsupported output before any work
    with CommandRun(inputs, reading) as run:
        run.protect_inputs(out)
        documents = list(run.read())
        articles = prepare_articles(documents)
        if repeat_count := len(documents) - len(articles):
            print_note(
                f"Skipped {format_count(repeat_count, 'exact duplicate')} of other articles."
            )
        if renamed := {article.id for article in articles} - {item.id for item in documents}:
            print_note(
                f"Made {format_count(len(renamed), 'article id')} unique, as in {min(renamed)}."
            )
        story_ids = get_story_ids(articles, story_column)
        if story_column and (missing_count := story_ids.count("")):
            missing = format_count(missing_count, "article")
            print_note(f"Grouped {missing} without a value in {story_column!r} by their text.")
        annotated = [
            item for item in articles if item.has_typed_events() and item.links is not None
        ]
        annotated_ids = {article.id for article in annotated}
        raw = [article for article in articles if article.id not in annotated_ids]
        annotated += run.annotate(raw, model, ray)
        result = build_stories(annotated, story_column)
        path = out if run.is_complete() or not out.exists() else get_partial_path(out)
        write_stories(path, result, annotated)
        story_count = f"{len(result):,} {'story' if len(result) == 1 else 'stories'}"
        event_count = format_count(sum(len(story.events) for story in result), "event")
        article_count = format_count(len(annotated), "article")
        unchanged = f" {out} was left unchanged." if path != out else ""
        print_status(
            f"Wrote {story_count} with {event_count}, from {article_count}, to {path}.{unchanged}"
        )
