"""A pytest plugin that records the unset variables, and the missing modules, that tests ask for."""

from __future__ import annotations

import os
import sys
import sysconfig
from collections.abc import Sequence
from types import FrameType
from typing import Any

_plugin_dir = os.path.dirname(os.path.realpath(__file__))
_tree_dir = os.path.dirname(_plugin_dir) + os.sep
_stdlib_dirs = (sysconfig.get_path("stdlib") + os.sep, "<frozen ")
# These modules look up a variable that their caller names.
_ACCESSOR_MODULES = {"os", "posixpath", "_collections_abc", "collections.abc", __name__}
_FRAMEWORK_PACKAGES = {"_pytest", "pluggy", "xdist", "execnet"}
_environ_class: Any = type(os.environ)
_get_variable = _environ_class.__getitem__


def _is_installed(frame: FrameType) -> bool:
    return "-packages" + os.sep in frame.f_code.co_filename


def _is_requested_by_project(frame: FrameType | None) -> bool:
    """Return whether frame runs the project's code, or a library that the project's code called."""
    while frame and frame.f_globals.get("__name__") in _ACCESSOR_MODULES:
        frame = frame.f_back
    if not frame or str(frame.f_globals.get("__name__")).partition(".")[0] in _FRAMEWORK_PACKAGES:
        return False
    if frame.f_code.co_filename.startswith(_stdlib_dirs) and not _is_installed(frame):
        return False
    while frame:
        file = frame.f_code.co_filename
        if file.startswith(_tree_dir) and not file.startswith(_plugin_dir) and not _is_installed(frame):
            return True
        frame = frame.f_back
    return False


def _get_and_record_variable(environ: Any, name: str | bytes) -> Any:
    try:
        return _get_variable(environ, name)
    except KeyError:
        if _is_requested_by_project(sys._getframe()):
            os.path.exists("/.proven/variable/" + os.fsdecode(name))
        raise


class _MissingModuleRecorder:
    """Looks up the files of a module that was not found. The import system only lists their directory."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: Any = None) -> None:
        for directory in sys.path if path is None else path:
            for suffix in ("", ".py"):
                os.path.exists(os.path.join(directory, name.rpartition(".")[2] + suffix))


_environ_class.__getitem__ = _get_and_record_variable
sys.meta_path.append(_MissingModuleRecorder)
