"""The `classwise` command."""

from classwise.cli.process import run


def main() -> None:
    def command() -> None:
        from classwise.cli.group import classwise

        # On Windows, Click would turn the pattern of --mask or --labels into several words, and so into more images.
        classwise(prog_name="classwise", windows_expand_args=False)

    run(command)
