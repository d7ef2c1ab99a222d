"""One declaration an op, in small files by family. Importing this package registers them all."""

import importlib
import pkgutil

from jtf.core.collector import collector_skipping

with collector_skipping():
    for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
        importlib.import_module(_module.name)
