"""The colours that the HTML page, the figures and the videos share. They suit colour-blind readers."""

OUTCOME_COLOURS = {
    "passed": "#1b8a6b",
    "stale": "#e69f00",
    "wrong": "#c8402b",
    "fumbled": "#3f83c6",
    "idle": "#8a8f98",
    "unreached": "#c3c8d0",
    "unmet": "#b5656b",
    "policy_error": "#3b3f46",
}
MODE_COLOURS = {
    "success": OUTCOME_COLOURS["passed"],
    "storage_failure": OUTCOME_COLOURS["wrong"],
    "stale_memory": OUTCOME_COLOURS["stale"],
    "compression_collapse": "#7b4fa3",
    "reference_drift": "#d98cb3",
    "execution_failure": OUTCOME_COLOURS["fumbled"],
    "no_attempt": OUTCOME_COLOURS["idle"],
    "policy_error": OUTCOME_COLOURS["policy_error"],
}
CUE_COLOUR = "#7b4fa3"

INK = "#1c2128"
COLOURS = (INK, *(OUTCOME_COLOURS[name] for name in ("fumbled", "stale", "passed")))
STYLE = {
    "font.size": 9.5,
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "svg.hashsalt": "memobench",  # Fixed ids, and no date, make equal results give equal files.
}
