"""A copy of nbspam and its Python, for a user who cannot reach the originals."""

import shutil
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

from tests.hooks.recipes import write

# What `filter` and `learn` import.
_PACKAGES = ["nbspam", "click", "webencodings"]
if sys.version_info < (3, 14):
    _PACKAGES.append("backports.zstd")
_UNUSED = shutil.ignore_patterns(
    *"site-packages dist-packages config-* *.opt-?.pyc test idlelib ensurepip lib2to3".split(),
    *"distutils tkinter turtledemo unittest pydoc_data _test* *.c *.h *.pyx *.pxi".split(),
)


def install(prefix):
    """Returns the program."""
    library = Path(sysconfig.get_path("stdlib"))
    shutil.copytree(library, prefix / sys.platlibdir / library.name, ignore=_UNUSED, symlinks=True)
    for shared in Path(sysconfig.get_config_var("LIBDIR")).glob("libpython3*.so.*"):
        shutil.copy(shared, prefix)
    shutil.copy(sys.executable, prefix / "python")
    for name in _PACKAGES:
        shutil.copytree(
            Path(find_spec(name).origin).parent, prefix / "packages" / name.replace(".", "/")
        )
    script = f"""#!/bin/sh
export LD_LIBRARY_PATH={prefix} PYTHONHOME={prefix} PYTHONPATH={prefix}/packages
exec {prefix}/python -P -S -m nbspam "$@"
"""
    return write(prefix / "nbspam", script, 0o755)
