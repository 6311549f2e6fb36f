import json
import re

import pytest
from rich.cells import cell_len

from sweep.report import documents, exports, figures, markup, page, terminal
from tests.analysis.sweeps import sweep
from tests.report.awkward import GROUPS


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", GROUPS)
def test_every_output_is_whole_and_free_of_nan(name):
    results = sweep(GROUPS[name]())
    summary = terminal.summary(results)
    assert max(map(cell_len, summary.splitlines())) <= 80
    report = json.loads(json.dumps(documents.report_json(results), allow_nan=False))
    assert len(json.loads("".join(exports.runs_text(results, "json", curves=True)))) == len(results.groups[0].runs)
    visible = re.sub(r"(?s)<(script|style).*?</\1>", "", page.render(results))
    for text in (summary, visible, markup.markdown(results), markup.latex(results)):
        assert not re.search(r"\b(nan|NaN|None)\b", text)
    assert "".join(summary.split()).startswith("".join(report["groups"][-1]["verdict"].split()))
    # Plotly checks every property of a figure as it builds it.
    assert ("main-seeds" in figures.figures(results)) == (report["groups"][-1]["leader"] is not None)
