"""A pytest plugin that prints one event for each step of a run."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
from collections.abc import Generator
from typing import Any

import proven_importlib_bootstrap as labels
import pytest

# Duplicated before pytest starts to capture standard output.
_event_stream = os.fdopen(os.dup(1), "w")
_plugin_dir = os.path.dirname(os.path.realpath(__file__))
with open(os.path.join(_plugin_dir, "selection.json"), encoding="utf-8") as _file:
    _selection = json.load(_file)
_tree_dir = os.path.dirname(_plugin_dir)
_excluded_files = {os.path.join(_tree_dir, unit) for unit in _selection["excluded"] or ()}
_is_labelling = "PROVEN_RECORDING" in os.environ and labels.install_hooks()


def _emit_event(event: str, file: str = "", name: str = "", output: str = "") -> None:
    record = {"event": event, "file": file, "name": name, "output": output}
    _event_stream.write("\n@proven-event " + json.dumps(record) + "\n")
    _event_stream.flush()


def _parse_node_id(config: Any, nodeid: str) -> tuple[str, str]:
    file, _, name = nodeid.partition("::")
    return os.path.normpath(os.path.join(str(config.rootdir), file)), name


def _find_shadowed_module() -> str:
    """Return an error if a changed module was imported from an installed copy."""
    for name, path in _selection["modules"].items():
        loaded = getattr(sys.modules.get(name), "__file__", None) or ""
        real_path = os.path.realpath(loaded)
        installed = "-packages" + os.sep in real_path
        in_other_checkout = real_path.endswith(os.sep + path) and not real_path.startswith(_tree_dir)
        if loaded and (installed or in_other_checkout and _selection["root"] in real_path):
            return (
                f"the tests import {name} from {loaded} and not from {path}; add its "
                "directory to pytest's pythonpath setting, or install it with pip -e"
            )
    return ""


def _is_worker_killed(worker: Any) -> bool:
    """Return whether worker got SIGKILL, or True if its exit status is unavailable."""
    try:
        return bool(worker.gateway._io.popen.wait(5) == -signal.SIGKILL)
    except (AttributeError, subprocess.TimeoutExpired):
        return True


class Reporter:
    def __init__(self, config: Any) -> None:
        self.config = config
        self.outcomes: dict[str, tuple[str, str]] = {}
        self.interrupted = False
        self.killed_workers: list[Any] = []

    def pytest_collectstart(self, collector: Any) -> None:
        if collector.nodeid.endswith(".py"):
            _emit_event("start", *_parse_node_id(self.config, collector.nodeid))

    def pytest_collectreport(self, report: Any) -> None:
        file, _ = _parse_node_id(self.config, report.nodeid)
        if report.failed:
            _emit_event("load-error", file, "", report.longreprtext)
        elif report.nodeid.endswith(".py"):
            _emit_event(report.outcome, file)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        _emit_event("start", *_parse_node_id(self.config, nodeid))

    def pytest_runtest_logreport(self, report: Any) -> None:
        outcome, output = self.outcomes.get(report.nodeid, ("passed", ""))
        if report.when == "???" and getattr(report, "node", None) in self.killed_workers:
            outcome = "killed"
        elif report.failed:
            outcome, output = "failed", output + report.longreprtext + "\n"
        elif report.skipped and outcome == "passed" and not hasattr(report, "context"):
            outcome = "skipped"  # a skipped subtest, which has a context, does not count
        self.outcomes[report.nodeid] = outcome, output
        if report.when not in ("setup", "call"):  # tear-down, or a worker's crash
            del self.outcomes[report.nodeid]
            _emit_event(outcome, *_parse_node_id(self.config, report.nodeid), output)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: Any) -> None:
        if error and _is_worker_killed(node):
            self.killed_workers.append(node)
            _emit_event("killed")

    def pytest_keyboard_interrupt(self) -> None:
        self.interrupted = True  # also after pytest.exit()

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        if _find_shadowed_module():
            _emit_event("fatal", output=_find_shadowed_module())
        elif exitstatus in (0, 1, 5) and not self.interrupted:
            _emit_event("passed")
            _emit_event("done")


class UnitLabeller:
    """Tells the recording which test file is being collected or run."""

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None]:
        file, _ = _parse_node_id(collector.config, collector.nodeid)
        is_directory = collector is collector.session or isinstance(collector, getattr(pytest, "Directory", ()))
        if not is_directory:
            labels.enter_unit(file)
        outer_label = labels.set_process_label(labels.IGNORED if is_directory else labels.SHARED)
        yield
        labels.set_process_label(outer_label)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None]:
        labels.enter_unit(_parse_node_id(item.config, item.nodeid)[0])
        yield

    def pytest_collection_finish(self) -> None:
        labels.link_registries()

    def pytest_sessionfinish(self) -> None:
        labels.report_changed_state()


def pytest_configure(config: Any) -> None:
    if _is_labelling:
        config.pluginmanager.register(UnitLabeller())
    if not hasattr(config, "workerinput"):  # pytest-xdist's workers report to the first process
        config.pluginmanager.register(Reporter(config))


def pytest_collection_modifyitems(config: Any, items: list[Any]) -> None:
    """Deselect tests. Every file is still imported, so that collection is the same as the project's."""
    only, skip = set(_selection["only"]), set(_selection["skip"])

    def is_selected(item: Any) -> bool:
        file, name = _parse_node_id(config, item.nodeid)
        test = os.path.relpath(file, _tree_dir) + "::" + name
        return file not in _excluded_files and test not in skip and (not only or test in only)

    items[:] = filter(is_selected, items)
