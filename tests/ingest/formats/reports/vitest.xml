<testsuites name="vitest tests" tests="16" failures="7" errors="0" time="3.045006757">
  <testsuite name="vt/llm.test.mjs" timestamp="2026-12-25T10:32:36.886Z" hostname="ci-runner" tests="16" failures="7" errors="0" skipped="1" time="3.045006757">
    <testcase classname="vt/llm.test.mjs" name="always fail" time="0.325437109">
      <failure message="wrong answer on attempt 1" type="Error">Error: wrong answer on attempt 1</failure>
      <failure message="wrong answer on attempt 2" type="Error">Error: wrong answer on attempt 2</failure>
      <failure message="wrong answer on attempt 3" type="Error">Error: wrong answer on attempt 3</failure>
    </testcase>
    <testcase classname="vt/llm.test.mjs" name="skip" time="0">
      <skipped />
    </testcase>
    <testcase classname="vt/llm.test.mjs" name="same title" time="0.303506043">
      <failure message="wrong answer on attempt 1" type="Error">Error: wrong answer on attempt 1</failure>
      <failure message="wrong answer on attempt 2" type="Error">Error: wrong answer on attempt 2</failure>
      <failure message="wrong answer on attempt 3" type="Error">Error: wrong answer on attempt 3</failure>
    </testcase>
    <testcase classname="vt/llm.test.mjs" name="same title" time="0.050700468">
        </testcase>
  </testsuite>
</testsuites>
