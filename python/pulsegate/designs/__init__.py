"""Designs: a validated config and, once trained, its models and settings."""

from pulsegate.files.keys import Keys, Section

from .config import BaseConfig, Target
from .store import Design, builtin_names, load_design, save_design

__all__ = [
    "BaseConfig",
    "Design",
    "Keys",
    "Section",
    "Target",
    "builtin_names",
    "load_design",
    "save_design",
]
