import click

import mwes
from mwes.cli.options import collection_option, json_option
from mwes.cli.output import plural, report


@click.command()
@collection_option
@click.option(
    "--method",
    default="default",
    help="default, 1nn, knn, knn-wd, knn-tcs, confusion, segments, lstm or motion-image;"
    " with options, knn:k=5.",
)
@click.option(
    "--job",
    "jobs",
    multiple=True,
    type=click.Choice(["classify", "annotate", "watch", "describe"], case_sensitive=False),
    help="Train for this job only, rather than for all that the method does.",
)
@json_option
def command(location: str, method: str, jobs: tuple[str, ...], as_json: bool) -> None:
    """Learn the labelled actions, for classify, annotate and watch. The model is kept in the collection."""
    with mwes.open(location, create=False) as collection:
        done = collection.train(method, jobs=jobs)
    report(
        f"Trained {done.method} in {done.seconds:.1f} s: {plural(done.classes, 'action')}"
        f" from {plural(done.labels, 'label')} on {plural(done.recordings, 'recording')}.",
        done._asdict(),
        as_json,
    )
