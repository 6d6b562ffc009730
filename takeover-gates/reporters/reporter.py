"""Makes pytest and `python -m unittest` write the report that src/results/reporters.rs reads."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import unittest
    from collections.abc import Callable
    from typing import Any, Literal

    import pytest

    Ending = Literal["passed", "skipped", "failed", "broken"]

REPORTS = "TAKEOVER_REPORTS"


class Report:
    """One run's results. It holds the variable until it ends, so that a runner within a test reports nothing."""

    def __init__(self, runner: str) -> None:
        self.reports = os.environ.pop(REPORTS)
        self.path = os.path.join(self.reports, f"{os.urandom(8).hex()}.json")
        self.origin = {"runner": runner, "folder": os.getcwd(), "variables": list(os.environ)}
        self.tests: list[tuple[str, Ending]] = []
        self.subtests: list[tuple[str, str, Ending]] = []
        self.save(finished=False)

    def save(self, *, finished: bool) -> None:
        import contextlib
        import json

        def text(name: str) -> str:
            return name.encode(errors="replace").decode()

        tests = [(text(name), ending) for name, ending in self.tests]
        failed = {name for name, ending in self.tests if ending == "failed"}
        subtests = []
        counts: dict[tuple[str, str], int] = {}
        for name, title, ending in self.subtests:
            if name in failed:
                # Those with no title of their own are known by their order.
                counts[name, title] = counts.get((name, title), 0) + 1
                subtests.append((text(f"{name} {title} {counts[name, title]}"), ending))
        with contextlib.suppress(OSError), open(self.path, "w", encoding="ascii") as file:
            json.dump({**self.origin, "finished": finished, "tests": tests, "subtests": subtests}, file)

    def finish(self) -> None:
        self.save(finished=True)
        os.environ[REPORTS] = self.reports


class PytestPlugin:
    def __init__(self, config: pytest.Config) -> None:
        self.root = config.rootpath if hasattr(config, "rootpath") else vars(config)["rootdir"]
        self.report = Report("pytest")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.report.tests.append((f"{self.root}/{report.nodeid}", "broken"))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # An attempt that will be made again has an outcome of its own, "rerun".
        if report.failed or report.skipped or (report.passed and report.when == "call"):
            name = f"{self.root}/{report.nodeid}"
            self.report.tests.append((name, report.outcome))
            if hasattr(report, "context"):
                self.report.subtests.append((name, report.head_line or "", report.outcome))

    def pytest_unconfigure(self) -> None:
        self.report.finish()


def pytest_addoption() -> None:
    """Takes back the options that are meant for a pytest that this plugin does not reach."""
    ours, options = os.environ.pop("TAKEOVER_PYTEST_ADDOPTS", ""), os.environ.pop("PYTEST_ADDOPTS", None)
    if options not in (None, ours):
        os.environ["PYTEST_ADDOPTS"] = str(options).replace(ours, "")


def pytest_configure(config: pytest.Config) -> None:
    if REPORTS in os.environ:
        config.pluginmanager.register(PytestPlugin(config))


class PytestWatcher:
    """Adds this module to pytest's plugins as pytest is imported.

    `-p` would be fatal to a gate that sets its own PYTHONPATH, and an entry point would show among its packages.
    """

    def find_spec(self, *_: object, **__: object) -> None:
        config = sys.modules.get("_pytest.config")
        if config and "default_plugins" in vars(config):
            vars(config)["default_plugins"] = (*config.default_plugins, __name__)
            sys.meta_path = [finder for finder in sys.meta_path if finder is not self]


UNITTEST_ENDINGS: dict[str, Ending] = {
    "addSuccess": "passed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
    "addFailure": "failed",
    "addError": "failed",
    "addSubTest": "failed",
    "addUnexpectedSuccess": "failed",
}


def record(result: unittest.TestResult, report: Report) -> None:
    def recording(method: str, original: Callable[..., None]) -> Callable[..., None]:
        def add(test: unittest.TestCase, *details: object, **named: object) -> None:
            if method == "addSubTest":
                report.subtests.append((test.id(), str(details[0]), "failed" if details[-1] else "passed"))
            if method != "addSubTest" or details[-1] is not None:
                report.tests.append((getattr(test, "test_case", test).id(), UNITTEST_ENDINGS[method]))
            original(test, *details, **named)

        return add

    for method in UNITTEST_ENDINGS:
        setattr(result, method, recording(method, getattr(result, method)))


def watch_unittest() -> None:
    import unittest

    runner: Any = unittest.TextTestRunner
    run = runner.run

    def run_and_report(self: unittest.TextTestRunner, test: unittest.TestSuite) -> object:
        if REPORTS not in os.environ:
            return run(self, test)
        report, result = Report("unittest"), self._makeResult()
        record(result, report)
        vars(self)["_makeResult"] = lambda: result
        run(self, test)
        del vars(self)["_makeResult"]
        report.finish()
        return result

    runner.run = run_and_report


sys.meta_path.insert(0, PytestWatcher())
if "unittest" in getattr(sys, "orig_argv", [])[1:6]:
    watch_unittest()
