"""Reads the dependencies from the requirements files; the rest is in pyproject.toml."""

from pathlib import Path

from setuptools import setup


def requirements(name: str) -> list[str]:
    lines = Path(__file__).with_name(name).read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


setup(install_requires=requirements("requirements.txt") + requirements("requirements-no-deps.txt"))
