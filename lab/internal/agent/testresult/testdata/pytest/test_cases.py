import pytest

attempts = {"once": 0, "setup": 0, "teardown": 0}

def first(key):
    attempts[key] += 1
    return attempts[key] == 1

@pytest.fixture
def bad_setup():
    assert not first("setup")

@pytest.fixture
def bad_teardown():
    yield
    raise OSError("cannot clean up")

def test_passes(): pass
def test_once(): assert not first("once")
def test_always(): assert 1 + 1 == 3
def test_setup_once(bad_setup): pass
def test_teardown(bad_teardown): pass
def test_skipped(): pytest.skip("no")
@pytest.mark.xfail
def test_known(): assert False
@pytest.mark.parametrize("text", ["a/b", "é"])
def test_values(text): pass
