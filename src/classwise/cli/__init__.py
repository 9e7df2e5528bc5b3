"""The `classwise` command."""

from classwise.cli.process import run


def main() -> None:
    def command() -> None:
        from classwise.cli.group import classwise

        classwise(prog_name="classwise")

    run(command)
