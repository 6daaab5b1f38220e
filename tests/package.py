"""The Python package of the build that is tested."""

import importlib
import sys

from harness import PACKAGE

sys.path.insert(0, str(PACKAGE))
convoy = importlib.import_module("convoy")
