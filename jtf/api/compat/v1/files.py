"""`gfile`: today's file functions, under TF1's names and keywords."""

from collections.abc import Callable
from typing import Any

import jtf
from jtf.api.compat.v1.spellings import respelled

_FILE_FUNCTIONS = {
    "Copy": "copy oldpath>src newpath>dst overwrite",
    "DeleteRecursively": "rmtree dirname>path",
    "Exists": "exists filename>path",
    "Glob": "glob filename>pattern",
    "IsDirectory": "isdir dirname>path",
    "ListDirectory": "listdir dirname>path",
    "MakeDirs": "makedirs dirname>path",
    "MkDir": "mkdir dirname>path",
    "Remove": "remove filename>path",
    "Rename": "rename oldname>src newname>dst overwrite",
    "Stat": "stat filename>path",
    "Walk": "walk top in_order>topdown",
}


def _file_function(name: str, *parameters: str) -> Callable[..., Any]:
    return respelled(getattr(jtf.io.gfile, name), *parameters)


NAMES: dict[str, Any] = {
    **{f"gfile.{old}": _file_function(*new.split()) for old, new in _FILE_FUNCTIONS.items()},
}
