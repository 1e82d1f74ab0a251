<?xml version="1.0" encoding="utf-8"?><testsuites><testsuite name="pytest" errors="1" failures="1" skipped="2" tests="12" time="1.090" timestamp="2026-12-25T12:10:51.024114" hostname="ci"><testcase classname="test_cases" name="test_passes" time="0.004" /><testcase classname="test_cases" name="test_always" time="0.006"><failure message="assert (1 + 1) == 3">&gt;   def test_always(): assert 1 + 1 == 3
E   assert (1 + 1) == 3

test_cases.py:20: AssertionError</failure></testcase><testcase classname="test_cases" name="test_setup_once" time="0.002" /><testcase classname="test_cases" name="test_once" time="0.005" /><testcase classname="test_cases" name="test_skipped" time="0.002"><skipped type="pytest.skip" message="no">/work/test_cases.py:23: no</skipped></testcase><testcase classname="test_cases" name="test_teardown" time="0.003" /><testcase classname="test_cases" name="test_teardown" time="0.001" /><testcase classname="test_cases" name="test_teardown" time="0.001"><error message="failed on teardown with &quot;OSError: cannot clean up&quot;">@pytest.fixture
    def bad_teardown():
        yield
&gt;       raise OSError("cannot clean up")
E       OSError: cannot clean up

test_cases.py:16: OSError</error></testcase><testcase classname="test_cases" name="test_values[a/b]" time="0.003" /><testcase classname="test_cases" name="test_known" time="0.002"><skipped type="pytest.xfail" message="" /></testcase><testcase classname="test_cases" name="test_values[\xe9]" time="0.002" /></testsuite></testsuites>