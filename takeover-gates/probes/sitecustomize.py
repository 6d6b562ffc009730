"""Makes `python -m unittest` name each test, on a line that the test's own output cannot split."""
import os
import sys


def report_each_test():
    import unittest

    def reporting(method, outcome):
        original = getattr(unittest.TextTestResult, method)

        def report(self, test, *details):
            if method != "addSubTest" or details[-1] is not None:
                name = getattr(test, "test_case", test).id()
                os.write(2, f"\n[unittest] {outcome} {name}\n".encode(errors="replace"))
            return original(self, test, *details)

        setattr(unittest.TextTestResult, method, report)

    outcomes = dict(addSuccess="passed", addFailure="failed", addError="failed", addSubTest="failed",
                    addUnexpectedSuccess="failed", addSkip="skipped", addExpectedFailure="skipped")
    for method, outcome in outcomes.items():
        reporting(method, outcome)


if "unittest" in getattr(sys, "orig_argv", [])[1:6]:
    report_each_test()

# This file stands in front of any sitecustomize that the system has, so that one is run from here.
sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
ours = sys.modules.pop(__name__)
try:
    import sitecustomize  # noqa: F401
except ImportError:
    sys.modules[__name__] = ours
