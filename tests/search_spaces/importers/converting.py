import textwrap

from sweep.agents.catalog import AGENTS
from sweep.cli.importing import action_scales, objection
from sweep.search_spaces.importers.draft import Options
from sweep.search_spaces.importers.formats import convert
from sweep.search_spaces.loading import load


def imported(folder, name, text, **flags):
    """The document and its notes, having checked that the file written holds both."""
    (folder / name).write_bytes(textwrap.dedent(text).encode())
    draft = convert(folder / name, Options(AGENTS, objection, folder, action_scales=action_scales, **flags))
    written = folder / "imported.yaml"
    written.write_text(draft.text(), encoding="utf-8")
    comments = " ".join(line[1:].strip() for line in draft.text().splitlines() if line.startswith("#"))
    assert all(note in comments for note in draft.notes)
    notes = "\n".join(draft.notes)
    definition = load(written)
    assert bool(definition.problems) == ("Mend before running" in notes)
    if not definition.problems:
        assert definition.groups == load(draft.document, here=folder).groups
    return draft.document, notes
