"""Labels the accesses of a recorded pytest run, so that each test file gets its own inputs.

All test files share one process, which loads a module once and may cache what it reads. So an access
is labelled with the project file whose code made it, and a test file depends on every file that it
imports or executes. An access that passes through third-party code keeps the shared label.

The warnings module skips the frames of a file with this name when it applies stacklevel.
"""

from __future__ import annotations

import builtins
import contextlib
import importlib._bootstrap
import os
import sys
from collections.abc import Iterable, Sequence
from os.path import abspath, basename, dirname
from posix import access, close
from posix import open as open_descriptor
from types import CodeType, FrameType, ModuleType
from typing import Any

SHARED, IGNORED = "", "ignored"
# _TRANSPARENT is the owner of a frame that acts for its caller: the standard library's, or this file's.
_TRANSPARENT = "transparent"
_MONITORING_TOOL_ID = 4

_tree_dir = dirname(dirname(os.path.realpath(__file__))) + "/"
_standard_library_dir = dirname(os.__file__) + "/"
_owners_by_filename: dict[str, str] = {__file__: _TRANSPARENT}
_recorded_edges: set[tuple[str, str]] = set()
_recorded_imports: set[tuple[str, str, tuple[str, ...]]] = set()
# _initial_states holds the process's state under "", and that of each project module once it has loaded.
_initial_states: dict[str, dict[str, object]] = {}
_units: set[str] = set()
_current_unit = ""
_process_label = SHARED
_original_import = builtins.__import__
_original_import_module = importlib._bootstrap._gcd_import  # type: ignore[attr-defined]


class _EdgePath(str):
    """A path whose label is already set."""


def set_process_label(label: str) -> str:
    """Label the accesses that have no owner, and return the previous label."""
    global _process_label
    previous_label, _process_label = _process_label, label
    access(f"/.proven/process/{label}", 0)
    return previous_label


def _label_next_access(label: str) -> None:
    access(f"/.proven/next/{label}", 0)


def _is_project_path(path: str) -> bool:
    return (path + "/").startswith(_tree_dir) and "-packages/" not in path + "/"


def _classify_filename(filename: str) -> str:
    """Return the path of a project file, _TRANSPARENT or SHARED."""
    owner = _owners_by_filename.get(filename)
    if owner is None:
        if filename.startswith(("<frozen", _standard_library_dir)) and "-packages/" not in filename:
            owner = _TRANSPARENT
        elif not filename.startswith("<") and _is_project_path(abspath(filename)):
            owner = abspath(filename)
        else:
            owner = SHARED
        _owners_by_filename[filename] = owner
    return owner


def _find_owner(frame: FrameType | None, path: str = "") -> str:
    """Return the label of an access to path that frame makes."""
    is_source_lookup = False
    while frame and _classify_filename(frame.f_code.co_filename) == _TRANSPARENT:
        is_source_lookup = is_source_lookup or "linecache" in frame.f_code.co_filename
        frame = frame.f_back
    owner = _classify_filename(frame.f_code.co_filename) if frame else SHARED
    if owner == SHARED and path and path == _current_unit:
        return path  # pytest loads the test file
    return IGNORED if owner == SHARED and is_source_lookup else owner


def _add_edge(owner: str, path: str) -> None:
    """Record that owner depends on the file at path."""
    if (owner, path) not in _recorded_edges:
        _recorded_edges.add((owner, path))
        _label_next_access(owner)
        try:
            close(open_descriptor(_EdgePath(path), os.O_RDONLY))
        except OSError:
            pass  # the file's absence is recorded


def _audit_event(event: str, args: tuple[Any, ...]) -> None:
    if event != "open" and event != "os.listdir" and event != "os.scandir":
        return
    if not isinstance(args[0], (str, os.PathLike)) or isinstance(args[0], _EdgePath):
        return
    try:
        path, frame = abspath(args[0]), sys._getframe(1)
    except (OSError, ValueError):  # the working directory is gone, or no Python code is running
        return
    if not isinstance(path, str) or not _is_project_path(path):
        return
    if frame.f_code.co_name == "_fill_cache":  # _ProbingFinder records the names that an import depends on
        _label_next_access(IGNORED)
        return
    if basename(dirname(path)) == "__pycache__":
        path = dirname(dirname(path)) + "/" + basename(path).partition(".")[0] + ".py"
    owner = _find_owner(frame, path)
    if owner != SHARED or event == "open" and _process_label == IGNORED:  # the search for tests may load a conftest.py
        _label_next_access(owner)


class _ProbingFinder:
    """Looks up each path at which a new file would change the result of an import."""

    @staticmethod
    def find_spec(name: str, path: Iterable[Any] | None = None, target: object = None) -> None:
        for directory in list(sys.path if path is None else path):
            if isinstance(directory, str) and (not directory.startswith("/") or _is_project_path(directory)):
                for suffix in ("", ".py"):
                    access(f"{directory or '.'}/{name.rpartition('.')[2]}{suffix}", 0)


def _record_import(frame: FrameType | None, name: str, attributes: Sequence[str] = ()) -> None:
    """Add edges to the module name, its packages and its submodules among attributes, even if they were loaded."""
    owner = _find_owner(frame)
    key = owner, name, tuple(attributes)
    if key in _recorded_imports:
        return
    _recorded_imports.add(key)
    if "*" in attributes:
        attributes = _read_attribute(sys.modules.get(name), "__all__") or ()
    parts = name.split(".")
    for module_name in [".".join(parts[: i + 1]) for i in range(len(parts))] + [f"{name}.{a}" for a in attributes]:
        file = _read_attribute(sys.modules.get(module_name), "__file__")
        if isinstance(file, str) and _classify_filename(file) not in (SHARED, _TRANSPARENT):
            _add_edge(_find_owner(frame, file), _classify_filename(file))
            is_loading = getattr(_read_attribute(sys.modules[module_name], "__spec__"), "_initializing", False)
            if module_name not in _initial_states and not is_loading and file != _current_unit:
                _initial_states[module_name] = _capture_state(module_name)
            if type(sys.modules[module_name]) is ModuleType and basename(file) == "__init__.py":
                sys.modules[module_name].__class__ = _ObservedPackage


class _ObservedPackage(ModuleType):
    """A package of the project. Its submodules can be reached as attributes, once any file has imported them."""

    def __getattribute__(self, name: str) -> Any:
        __tracebackhide__ = True
        value = ModuleType.__getattribute__(self, name)
        if issubclass(type(value), ModuleType) and isinstance(module_name := _read_attribute(value, "__name__"), str):
            _record_import(sys._getframe(), module_name)
        return value


def _read_attribute(module: object, name: str) -> Any:
    """Return an attribute of module without running its code, which would load a lazy module."""
    return object.__getattribute__(module, "__dict__").get(name) if issubclass(type(module), ModuleType) else None


def _import(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
    __tracebackhide__ = True
    absolute_name = name
    if level > 0 and isinstance(globals, dict) and isinstance(globals.get("__package__"), str):
        absolute_name = f"{globals['__package__'].rsplit('.', level - 1)[0]}.{name}".rstrip(".")
    module = _original_import(name, globals, locals, fromlist, level)
    _record_import(sys._getframe(), absolute_name, fromlist or ())
    return module


def _import_module(name: str, package: str | None = None, level: int = 0) -> Any:
    __tracebackhide__ = True
    module = _original_import_module(name, package, level)
    if level > 0 and package:
        name = f"{package.rsplit('.', level - 1)[0]}.{name}".rstrip(".")
    _record_import(sys._getframe(), name)
    return module


def _record_execution(code: CodeType, offset: int) -> object:
    owner = _classify_filename(code.co_filename)
    if _current_unit and owner not in (SHARED, _TRANSPARENT) and code.co_name != "<module>":
        _add_edge(_current_unit, owner)
    return sys.monitoring.DISABLE


def enter_unit(path: str) -> None:
    """Attribute the code that runs from here on to the test file at path."""
    global _current_unit
    if path == _current_unit:
        return
    _current_unit = path
    _units.add(path)
    sys.monitoring.restart_events()
    directory = dirname(path)
    while _is_project_path(directory):
        for name in ("conftest.py", "__init__.py"):
            _add_edge(path, f"{directory}/{name}")
        directory = dirname(directory)


def _capture_state(module_name: str) -> dict[str, object]:
    """Return a comparable value for each global of a module, or for "" each setting of the process."""
    if not module_name:
        return {"directory": os.stat(".").st_ino, **{f"${name}": value for name, value in os.environ.items()}}
    module = sys.modules.get(module_name)
    variables = object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}
    return {
        name: _describe_value(value)
        for name, value in list(variables.items())
        if not name.startswith("__") and not issubclass(type(value), ModuleType)
    }


def _describe_value(value: Any) -> object:
    """Return the identities of value and of its direct members."""
    members: Iterable[object] = ()
    if issubclass(type(value), dict):
        members = dict.values(value)
    elif type(value) in (list, set):
        members = value
    elif issubclass(type(value), type):
        members = [member for name, member in type.__getattribute__(value, "__dict__").items() if name[:2] != "__"]
    elif type(value).__dictoffset__ and not callable(value):
        with contextlib.suppress(Exception):  # a proxy object can refuse this
            members = object.__getattribute__(value, "__dict__").values()
    return id(value), hash(tuple(map(id, list(members))))


def _list_changed_state() -> list[tuple[str, str]]:
    """Return the module and name of each value that differs from its initial one."""
    changed = []
    for module_name, initial in list(_initial_states.items()):
        current = _capture_state(module_name)
        changed += [(module_name, name) for name in {*initial, *current} if initial.get(name) != current.get(name)]
    return changed


def link_registries() -> None:
    """Make each module that was changed during collection, such as a registry, depend on the modules that import it."""
    files = {_read_attribute(sys.modules.get(name), "__file__") for name, _ in _list_changed_state()}
    changed_paths = {_classify_filename(file) for file in files if isinstance(file, str)}
    for importer, path in list(_recorded_edges):
        if path in changed_paths and importer != SHARED and importer not in _units:
            _add_edge(path, importer)


def report_changed_state() -> None:
    """Record each setting and global that the run left changed, since that can affect a test file that did not run."""
    for module_name, name in _list_changed_state():
        access(f"/.proven/state/{module_name}.{name!a}", 0)


def install_hooks() -> bool:
    """Start labelling, and return whether this interpreter can. If not, every access stays shared."""
    if not hasattr(sys, "monitoring") or sys.monitoring.get_tool(_MONITORING_TOOL_ID):
        return False
    sys.monitoring.use_tool_id(_MONITORING_TOOL_ID, "proven")
    sys.monitoring.register_callback(_MONITORING_TOOL_ID, sys.monitoring.events.PY_START, _record_execution)
    sys.monitoring.set_events(_MONITORING_TOOL_ID, sys.monitoring.events.PY_START)
    _initial_states[""] = _capture_state("")
    sys.meta_path.insert(0, _ProbingFinder)
    builtins.__import__ = _import
    importlib._bootstrap._gcd_import = _import_module  # type: ignore[attr-defined]
    sys.addaudithook(_audit_event)
    return True
