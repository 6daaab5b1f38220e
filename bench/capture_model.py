#!/usr/bin/env python3
"""Captures the peer's model into a file, for compare.py --capture: NAME SIZE CLASSES FILE."""

import sys
from pathlib import Path

import peer_models

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "build/python"))

import convoy

name, size, classes = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
convoy.capture(peer_models.build(name, 3, size, size, classes), (3, size, size), sys.argv[4])
