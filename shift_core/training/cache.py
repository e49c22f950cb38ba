"""The per-user cache of data files and compiled code."""

import os
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    return Path(os.environ.get("SCR_DINO_CACHE") or platformdirs.user_cache_dir("scr-dino"))
