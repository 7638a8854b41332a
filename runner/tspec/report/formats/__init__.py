"""The report formats. Each module here is one, and has `render(report) -> str`. Its name is its option: `--junit`."""

import pkgutil

FORMATS = tuple(module.name for module in pkgutil.iter_modules(__path__))
