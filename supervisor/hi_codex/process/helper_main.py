"""The start of each helper Python: `python -I helper_main.py IMPORT_PATH MODULE ARGUMENTS`."""

import os
import sys

if __name__ == "__main__":
    _, import_path, module, *arguments = sys.argv
    sys.path[:] = import_path.split(os.pathsep)

    from hi_codex.process.imports import take_over_import_path
    from hi_codex.process.overhead import reduce_overhead

    take_over_import_path()
    reduce_overhead()
    __import__(module, fromlist=["main"]).main(*arguments)
