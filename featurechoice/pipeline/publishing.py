"""Put what `groups` or `validate` found into the run's folder and its report."""

from collections.abc import Mapping, Sequence

import pandas as pd

from featurechoice.analysis.groups.result import Groups
from featurechoice.analysis.validation import Validation
from featurechoice.data.tables import Source, write_csv
from featurechoice.pipeline.fit import write_report
from featurechoice.runs.files import RunFile
from featurechoice.runs.folder import Folder
from featurechoice.runs.run import Run
from featurechoice.runs.saved_groups import save_result


def publish(
    run: Run,
    result: Groups | Validation,
    contents: Mapping[RunFile, pd.DataFrame | bytes],
    inputs: Sequence[Source],
) -> None:
    """Write a result's files into the run's folder, and redraw the report."""
    assert run.path is not None
    with Folder(run.path, inputs).locked() as folder, folder.writing() as staging:
        for file, content in contents.items():
            if isinstance(content, bytes):
                (staging / file).write_bytes(content)
            else:
                write_csv(content, staging / file)
        save_result(result, run, staging)
    write_report(run.path)
