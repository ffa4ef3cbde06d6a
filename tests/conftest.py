import os
from pathlib import Path

import pytest
from hypothesis import settings

if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"  # the other cores have workers of their own

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("LAYERMATCH_TEST_DATA")
    if not folder:
        pytest.skip("LAYERMATCH_TEST_DATA does not name a folder of real data")
    return Path(folder).absolute()


@pytest.fixture(scope="session")
def agent():
    from layermatch.worlds import atari

    return atari.load_agent("pong")


@pytest.fixture(scope="session")
def pong(agent):
    """Three runs of 40 s from the real emulator, starting 5 s into their scans."""
    from layermatch.worlds import atari

    return atari.collect("pong", agent, runs=3, seconds=40, start_s=5, epsilon=0.2)


@pytest.fixture(scope="session")
def simulator():
    """Skips with the line that installs what is missing, unless CI says that nothing may be."""
    from layermatch.data.errors import InputError

    try:
        from layermatch.worlds.rodent.camera import opengl

        opengl()
    except InputError as error:
        if os.environ.get("LAYERMATCH_TEST_SYSTEM") == "required":
            raise
        pytest.skip(str(error))
