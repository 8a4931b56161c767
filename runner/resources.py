"""Where the shipped config and templates are: inside a wheel's package, beside a checkout's."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
_IN_WHEEL = (PACKAGE / "conf").is_dir()

CONF = PACKAGE / "conf" if _IN_WHEEL else PACKAGE.parent / "conf"
TEMPLATES = PACKAGE / "templates" if _IN_WHEEL else PACKAGE.parent / "reports" / "templates"
