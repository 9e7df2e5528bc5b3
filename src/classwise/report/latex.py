"""Tables as a LaTeX document that pdflatex compiles with its base packages."""

import unicodedata
from collections.abc import Iterable

from classwise.report.sections import Section, Table
from classwise.report.text import as_sentence

_ESCAPES = {char: f"\\{char}" for char in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "±": r"$\pm$",
}
_ACCENTS = "\u0300\u0301\u0302\u0303\u0308\u030a\u030c"
_FIT_WIDTH = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"
_PREAMBLE = r"""\documentclass{article}
\usepackage[utf8]{inputenc}
\usepackage{graphicx,longtable}
\addtolength{\textwidth}{5cm}\addtolength{\oddsidemargin}{-2.5cm}
\setlength{\parindent}{0pt}
\begin{document}
"""


def escaped(text: str) -> str:
    """Text that stays text. What pdflatex has no font for is shown as its code point."""

    def escape(char: str) -> str:
        accents = unicodedata.normalize("NFD", char)[1:]
        if char in _ESCAPES or " " <= char <= "~" or char in "ßæÆøØçÇłŁœŒ":
            return _ESCAPES.get(char, char)
        if char < "\u0180" and accents and accents[0] in _ACCENTS:
            return char
        return " " if char.isspace() else f"[U+{ord(char):04X}]"

    return "".join(map(escape, unicodedata.normalize("NFC", text)))


def as_latex(sections: Iterable[Section]) -> str:
    parts = [_table(section) if isinstance(section, Table) else escaped(as_sentence(section)) for section in sections]
    return _PREAMBLE + "\n\n".join(filter(None, parts)) + "\n\\end{document}\n"


def _table(table: Table) -> str:
    def row(cells: Iterable[object]) -> str:
        texts = [escaped(str(cell)) for cell in cells]
        return " & ".join(f"{{{text}}}" if text.startswith(("[", "*")) else text for text in texts) + " \\\\\n"

    columns = "".join("r" if numeric else "l" for numeric in table.numeric)
    body = f"{{{columns}}}\n\\hline\n{row(table.header)}\\hline\n{''.join(map(row, table.rows))}\\hline\n"
    if len(table.rows) > 40:
        body = f"{{\\small\\begin{{longtable}}[l]{body}\\end{{longtable}}}}"
    else:  # Shrunk to the page only if it is wider.
        body = _FIT_WIDTH + f"{{%\n\\begin{{tabular}}{body}\\end{{tabular}}}}"
    notes = "".join(f"\n\\smallskip {escaped(note)}\n" for note in table.notes)
    return f"\\subsection*{{{escaped(table.title)}}}\n{body if table.rows else ''}\n{notes}"
