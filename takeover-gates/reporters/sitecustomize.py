"""Starts reporter.py in every Python program of a gate's."""
import os
import sys

if "TAKEOVER_REPORTS" in os.environ and sys.version_info >= (3, 7):
    reporter = sys.modules["takeover_reporter"] = type(sys)("takeover_reporter")
    # With no file behind it, the code is not counted in the project's coverage.
    with open(os.path.join(os.path.dirname(__file__), "reporter.py"), "rb") as source:
        exec(compile(source.read(), "<takeover>", "exec"), vars(reporter))

# This file stands in front of any sitecustomize that the system has, so that one is run from here.
sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
ours = sys.modules.pop(__name__)
try:
    import sitecustomize  # noqa: F401
except ImportError:
    sys.modules[__name__] = ours
