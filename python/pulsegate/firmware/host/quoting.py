"""Write free text into C, Tcl and Markdown so that it stays text."""

import re


def c_comment(text: object) -> str:
    return "/* " + re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)", " ", _one_line(text)) + " */"


def tcl_word(text: object) -> str:
    return '"' + re.sub(r'[\\"$\[\]{}]', r"\\\g<0>", _one_line(text)) + '"'


def markdown(text: object) -> str:
    return re.sub(r"[\\|<\[]", r"\\\g<0>", _one_line(text))


def _one_line(text: object) -> str:
    return " ".join(str(text).split())
