"""Every op's definition, by its name."""

from typing import Any

DEFINITIONS: dict[str, Any] = {}
