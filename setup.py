"""Ships the top-level configs/ and patches/ folders inside the package. The metadata is in pyproject.toml."""

from setuptools import find_packages, setup

SHIPPED = {"gaitgen_ext.configs": "configs", "gaitgen_ext.patches": "patches"}

setup(
    packages=[*find_packages(include=["gaitgen_ext*"]), *SHIPPED],
    package_dir=SHIPPED,
    package_data={**{name: ["**/*"] for name in SHIPPED}, "gaitgen_ext": ["py.typed", "**/templates/*"]},
    exclude_package_data={"": ["*.pyc"]},
)
