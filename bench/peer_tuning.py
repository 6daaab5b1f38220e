"""What torch.compile needs to be at its best on the CPU."""

import ctypes
import sys
from pathlib import Path


def keep_inductor_vectorised() -> None:
    """conda-forge's build has SLEEF as a library of its own, which Inductor does not link.

    Its probe of the vector units then fails, and it silently writes scalar code.
    """
    from torch._inductor import config

    for library in Path(sys.prefix).glob("lib/libsleef.so"):
        ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)
    config.cpp.vec_isa_ok = True
