<testsuites name="pytest tests">
  <testsuite name="pytest" errors="3" failures="4" skipped="3" tests="20" time="3.271" timestamp="2026-12-25T10:30:45.781224+00:00" hostname="ci-runner">
    <testcase classname="tests.test_llm" name="test_flaky" time="0.054" />
    <testcase classname="tests.test_llm" name="test_flaky" time="0.105" />
    <testcase classname="tests.test_llm" name="test_flaky" time="0.151" />
    <testcase classname="tests.test_llm" name="test_skip" time="0.000">
      <skipped type="pytest.skip" message="no API key">/home/runner/work/app/app/tests/test_llm.py:29: no API key</skipped>
    </testcase>
    <testcase classname="tests.test_llm" name="test_xfail" time="0.052">
      <skipped type="pytest.xfail" message="known weak prompt" />
    </testcase>
    <testcase classname="tests.test_llm" name="test_setup_error" time="0.051" />
    <testcase classname="tests.test_llm" name="test_setup_error" time="0.101" />
    <testcase classname="tests.test_llm" name="test_setup_error" time="0.151">
      <error message="failed on setup with &quot;ConnectionError: setup broke on attempt 3&quot;">tests/test_llm.py:44: in bad_setup</error>
    </testcase>
    <testcase classname="tests.test_llm" name="test_fail_then_teardown_error" time="0.052" />
    <testcase classname="tests.test_llm" name="test_fail_then_teardown_error" time="0.102" />
    <testcase classname="tests.test_llm" name="test_fail_then_teardown_error" time="0.155">
      <failure message="AssertionError: wrong answer on attempt 3">tests/test_llm.py:58: in test_fail_then_teardown_error</failure>
    </testcase>
    <testcase classname="tests.test_llm" name="test_fail_then_teardown_error" time="0.000">
      <error message="failed on teardown with &quot;RuntimeError: teardown broke&quot;">tests/test_llm.py:57: in bad_teardown</error>
    </testcase>
  </testsuite>
</testsuites>
