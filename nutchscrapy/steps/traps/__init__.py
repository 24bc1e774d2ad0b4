"""Finds the URL patterns whose pages bring nothing new."""

from __future__ import annotations

from nutchscrapy.steps.traps.verdicts import HeldBack, explain

__all__ = ["HeldBack", "explain"]
