#!/usr/bin/env python3
"""Checks that each source in a unity unit of build/ also compiles by itself."""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FLAGS = ["-O0", "-fPIC", "-fno-sanitize=all"]


def commands():
    for entry in json.loads((ROOT / "build/compile_commands.json").read_text()):
        if re.search(r"/Unity/.*\.cxx$", entry["file"]):
            command = shlex.split(entry["command"].rpartition(" -o ")[0])
            sources = re.findall(r'#include "(.*)"', Path(entry["file"]).read_text())
            for source in sources[1:]:  # in its unit, too, nothing comes before the first
                yield [*command, *FLAGS, "-fsyntax-only", source]


def precompile(compiler, header):
    """Nearly every source gets these system headers. Where its flags differ, it reads the text."""
    text = "".join((ROOT / "src/base" / name).read_text() for name in ("error.h", "file.h"))
    header.write_text("".join(re.findall(r"#include <.*\n", text)))
    options = ["-std=c++20", "-DFMT_SHARED", "-DNDEBUG", *FLAGS]
    subprocess.run([compiler, *options, "-x", "c++-header", header], check=True)


def main():
    lines = list(commands())
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        header = Path(folder, "common.h")
        precompile(lines[0][0], header)
        runs = pool.map(lambda line: subprocess.run([*line, "-include", header]), lines)
        passed = sum(run.returncode == 0 for run in runs)
    print(f"{passed} of {len(lines)} sources compile by themselves")
    return passed < len(lines)


if __name__ == "__main__":
    sys.exit(main())
