"""Designs: a validated config and, once trained, its models and settings."""

from .config import BaseConfig, Keys, Section, Target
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
