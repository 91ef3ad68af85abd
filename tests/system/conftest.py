import os

import pytest

import rig


@pytest.fixture
def root():
    if os.geteuid() != 0:
        pytest.skip("sampling the whole machine needs root")


@pytest.fixture(scope="session")
def corpus():
    if not (rig.CORPUS / "expected.json").exists():
        pytest.skip(f"no recordings in {rig.CORPUS}; set PERFTAP_CORPUS")
    return rig.CORPUS


@pytest.fixture(scope="session")
def workload(tmp_path_factory):
    """workload("spin.c", *flags) is the path of that program, built once for those flags."""
    built = {}

    def build(source, *flags, compiler="gcc"):
        key = (source, flags, compiler)
        if key not in built:
            output = tmp_path_factory.mktemp("workload") / source.partition(".")[0]
            built[key] = rig.compile_workload(source, output, *flags, compiler=compiler)
        return built[key]

    return build
