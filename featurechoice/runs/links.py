"""Nothing in a run folder may lead out of it, since the folder can be anybody's."""

import os
from pathlib import Path
from typing import Any, NoReturn

from featurechoice.data.disk import reading
from featurechoice.errors import InputError
from featurechoice.runs import files


def refuse_links(folder: Path) -> None:
    """Refuse a link, pipe or device wherever the run reads or writes. The user's other files are theirs."""
    for directory, subfolders, names in os.walk(folder):
        paths = [Path(directory, name) for name in [*subfolders, *names]]
        if directory == str(folder):
            paths = [path for path in paths if path.name.lower() in files.INNER or files.lookup(path.name)]
            subfolders[:] = [name for name in subfolders if Path(directory, name) in paths]
        for path in paths:
            if path.is_symlink() or (path.exists() and not (path.is_file() or path.is_dir())):
                _refuse(path, "is a link or a special file")


def refuse_links_inside(path: Path) -> None:
    """A netCDF file is HDF5, whose entries and data can lie in any other file."""
    if not path.is_file():
        return
    import h5py

    def leads_out(name: str, link: Any) -> bool | None:
        if not isinstance(link, h5py.HardLink):
            return True
        entry = file[name]
        return True if isinstance(entry, h5py.Dataset) and (entry.external or entry.is_virtual) else None

    if h5py.is_hdf5(path):
        with reading(path), h5py.File(path) as file:
            if file.visititems_links(leads_out):
                _refuse(path, "refers to other files")


def _refuse(path: Path, problem: str) -> NoReturn:
    raise InputError(f"{path} {problem}, which a run folder may not hold. Put a plain file in its place.")
