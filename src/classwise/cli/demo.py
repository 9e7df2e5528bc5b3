import click


@click.command("demo")
@click.argument("folder", type=click.Path(), default="classwise-demo")
def command(folder: str) -> None:
    """Map a small simulated scene, to see how it all works.

    \b
    Example:
      classwise demo
    """
    from classwise.jobs.demo import demo

    click.echo(demo(folder))
