<testsuites name="pytest tests">
  <testsuite name="pytest" errors="0" failures="0" skipped="0" tests="1" time="0.276" timestamp="2026-12-25T10:34:58.581455+00:00" hostname="ci-runner">
    <testcase classname="edge.test_interrupt" name="test_pass" time="0.000" />
    <testcase time="0.000" />
  </testsuite>
</testsuites>
