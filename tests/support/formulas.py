"""Which texts a CSV must guard with an apostrophe. The program, Python and the pages all agree."""

FORMULAS = [
    "=1+1",
    "+1",
    "@SUM(A1)",
    "\t=1",
    "\r=1",
    "--",
    "-x",
    "-1-1",
    "-1e",
    "-.",
    "-inf",
    "-\u0663",
]
# A lone sign and a plain negative number are harmless.
HARMLESS = ["-", "=", "-3", "-3.", "-.5", "-1.2e-05", "-1E+3", "a=1", "1+1"]

CSV_CELLS = {text: f"'{text}" for text in FORMULAS} | {text: text for text in HARMLESS}
