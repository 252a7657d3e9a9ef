"""Take a folder for a command that starts a run, or resumes one."""

import platform
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

from featurechoice.data.disk import PathLike
from featurechoice.data.tables import read_table
from featurechoice.errors import InputError
from featurechoice.pipeline.panels import describe_panel, route_seal
from featurechoice.pipeline.spending import record_usage
from featurechoice.runs import files
from featurechoice.runs.files import Kind, RunFile
from featurechoice.runs.folder import Folder, is_file
from featurechoice.stages.panel import ModelPanel


def out_folder(
    out: PathLike,
    command: str,
    sources: Mapping[RunFile, object],
    others: Iterable[object] = (),
    *,
    renamed: bool = False,
) -> Folder:
    """The folder for a command, unless that would write over an input, others' files or another kind of run.

    `sources` are the arguments that become files of the run, and may be those very files. `others` are the
    rest that can name a file. `renamed` says that the items have other column names. Writes nothing.
    """
    folder = Folder(out, [*sources.values(), *others])
    own = {file.name for file, source in sources.items() if is_file(source, folder / file)}
    if any(is_file(source, out) for source in folder.inputs):
        raise InputError(f"{out} is an input, so it cannot be the run folder too. Choose another --out.")
    for file in files.ALL:
        if file.kind in (Kind.SOURCE, Kind.RESULT) and file.name not in own and folder.is_input(file):
            raise InputError(
                f"The run would overwrite its input {folder / file}. Give a copy that is kept elsewhere, or "
                "choose another --out."
            )
    if files.ITEMS.name in own and (renamed or "id" not in read_table(folder / files.ITEMS, optional=["id"])):
        raise InputError(
            f"The run would overwrite its input {folder / files.ITEMS}, to give it the columns 'id' and "
            "'text'. Choose another --out."
        )
    if not (summary := folder.summary):
        if theirs := [name for name in folder.foreign() if name not in own]:
            raise InputError(
                f"The run would overwrite files in {out} that it did not write: {', '.join(theirs)}. "
                "Choose another --out."
            )
        return folder
    folder.record  # noqa: B018 (reading it refuses another program's)
    continues = files.RATIONALES.name in own or (command == "discover" and folder.has(files.PAIRS))
    if (earlier := summary.get("command")) != command and not continues:
        raise InputError(f"{out} holds a run made by `{earlier}`. Use `refit` on it, or another --out.")
    return folder


@contextmanager
def workspace(
    folder: Folder, command: str, settings: Mapping[str, Any], panel: ModelPanel | None = None
) -> Iterator[None]:
    """Lock the folder and record the command, its settings, the panel's and, at the end, what was spent."""
    with folder.locked():
        versions = {name: version(name) for name in ("featurechoice", "jax", "numpyro", "litellm")}
        versions["python"] = platform.python_version()
        if panel is not None and (command == "discover" or not folder.has(files.PAIRS)):
            calls = panel.door.settings.to_json()
            seal = route_seal(panel.judges, calls, panel.editor)
            settings = {**describe_panel(panel), **settings, "calls": calls, "seal": seal}
        folder.update_summary(command=command, versions=versions, settings=settings)
        try:
            yield
        finally:
            if panel is not None:
                record_usage(folder, panel)
