"""VisionX's way with arguments: `key=value` and `-flag` in any order, and bare words for the keys not yet given."""

import sys

from classwise.core.errors import OptionError


def parse(text: str, keys: list[str], flags: str) -> tuple[dict[str, str], set[str]]:
    values: dict[str, str] = {}
    given, bare, words = set(), [], iter(sys.argv[1:])
    for word in words:
        key, equals, value = word.partition("=")
        if word in ("-h", "-H", "-help", "--help"):
            print(text)
            sys.exit(0)
        if equals and key in keys and value:
            _set(values, key, value)
        elif word == "-o":
            _set(values, "of", next(words, "-"))
        elif len(word) == 2 and word[0] == "-" and word[1] in flags:
            given.add(word[1])
        elif word != "-" and (word.startswith("-") or (equals and key.isalpha())):
            raise OptionError(f"cannot use {word!r}; {text.splitlines()[0]}")
        else:
            bare.append(word)
    unused = [key for key in keys if key not in values and key != "of"]
    if len(bare) > len(unused):
        raise OptionError(f"too many arguments; {text.splitlines()[0]}")
    return values | dict(zip(unused, bare, strict=False)), given


def _set(values: dict[str, str], key: str, value: str) -> None:
    if values.setdefault(key, value) != value:
        raise OptionError(f"{key}= is given as {values[key]} and as {value}; give it once")
