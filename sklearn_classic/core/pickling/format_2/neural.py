"""The networks of format 2, rewritten in format 3."""

from collections.abc import Callable
from typing import Any

MIGRATIONS: dict[str, Callable[[dict[str, Any]], None]] = {}
