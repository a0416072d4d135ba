"""A table of plain text, and its Markdown and LaTeX, in which a user's text stays text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

_TEX = {
    **{each: f"\\{each}" for each in "&%$#_{}"},
    **{each: f"{{{each}}}" for each in "[]*`'"},  # After \\ some are options, and some ligate.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "--": "-{}-",
    "±": r"$\pm$",
    "†": r"$^\dagger$",
    "–": "--",
}
_FLOATS_AT_ONCE = 16  # LaTeX runs out of room for tables that wait for a place.


class Best(str):
    """An entry to be set in bold."""


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    words: tuple[int, ...] = (0,)
    """The columns that are not numbers."""
    minor: bool = False
    """Left out of the terminal."""

    @property
    def numbers(self) -> list[int]:
        return [n for n in range(len(self.header)) if n not in self.words]


def markdown(tables: Sequence[Table], notes: Sequence[str] = ()) -> str:
    blocks = []
    for table in tables:
        rule = ["---:" if n in table.numbers else "---" for n in range(len(table.header))]
        header, *rows = ([_markdown(each) for each in row] for row in (table.header, *table.rows))
        lines = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
        blocks += [f"### {_markdown(table.title)}", lines, *map(_markdown, table.notes)]
    return "\n\n".join([*blocks, *map(_markdown, notes)]) + "\n"


def latex(tables: Sequence[Table]) -> str:
    """Tables to `\\input` into a paper. The file also compiles alone."""
    body = "\n".join(
        _latex_table(table) + ("\\clearpage\n" if n % _FLOATS_AT_ONCE == 0 else "")
        for n, table in enumerate(tables, 1)
    )
    needs, fonts = "pdflatex, with the packages booktabs and graphicx", ""
    if re.search("[^\0-\xff]", body):
        needs = "xelatex, with booktabs, graphicx, xeCJK and fonts that have the labels' letters"
        fonts = (
            "  \\usepackage{xeCJK}\n"
            "  \\IfFontExistsTF{Noto Serif CJK SC}{\\setCJKmainfont{Noto Serif CJK SC}}{}\n"
        )
    return (
        f"% Needs {needs}.\n"
        "% Input this file into a paper, copy a table from it, or compile it alone.\n"
        "\\ifdefined\\section\\def\\faultdxend{}\\else\n"
        "  \\documentclass{article}\n"
        f"  \\usepackage{{booktabs,graphicx}}\n  \\usepackage[margin=15mm]{{geometry}}\n{fonts}"
        "  \\begin{document}\\def\\faultdxend{\\end{document}}\n"
        f"\\fi\n\n{body}\n\\faultdxend\n"
    )


def _latex_table(table: Table) -> str:
    columns = "".join("r" if n in table.numbers else "l" for n in range(len(table.header)))
    header, *rows = (" & ".join(map(_tex, row)) + r" \\" for row in (table.header, *table.rows))
    lines = [
        r"\begin{table}[htbp]",
        rf"\caption{{{_tex(table.title)}}}",
        r"\smallskip\centerline{\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}}}",
        rf"\smallskip{{\footnotesize {_tex(' '.join(table.notes))}\par}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _tex(text: str) -> str:
    plain = re.sub("--|.", lambda found: _TEX.get(found[0], found[0]), " ".join(text.split()))
    return rf"\textbf{{{plain}}}" if isinstance(text, Best) else plain


def _markdown(text: str) -> str:
    plain = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;")
    # An underscore between letters or digits is never emphasis.
    plain = re.sub(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])|^[-+](?!\d)|^>", r"\\\g<0>", plain)
    return f"**{plain}**" if isinstance(text, Best) else plain
