<testsuites id="" name="" tests="11" failures="1" skipped="1" errors="4" time="18.417704999999998">
  <testsuite name="llm.spec.js" timestamp="2026-12-25T10:33:15.589Z" hostname="" tests="11" failures="1" skipped="1" time="2.325" errors="4">
    <testcase name="always fail" classname="llm.spec.js" time="0.063">
      <system-out>[[ATTACHMENT|../test-results/llm-always-fail/error-context.md]]</system-out>
      <rerunError message="wrong answer on attempt 2" type="Error" time="0.11">
        <stackTrace>Error: wrong answer on attempt 2</stackTrace>
        <system-out>[[ATTACHMENT|../test-results/llm-always-fail-retry1/error-context.md]]</system-out>
      </rerunError>
      <rerunError message="wrong answer on attempt 3" type="Error" time="0.168">
        <stackTrace>Error: wrong answer on attempt 3</stackTrace>
        <system-out>[[ATTACHMENT|../test-results/llm-always-fail-retry2/error-context.md]]</system-out>
      </rerunError>
      <error message="wrong answer on attempt 1" type="Error">llm.spec.js:5:1 › always fail ────────────────────────────────────────────────────────────────────</error>
    </testcase>
    <testcase name="flaky" classname="llm.spec.js" time="0.155">
      <flakyError message="wrong answer on attempt 1" type="Error" time="0.07">
        <stackTrace>Error: wrong answer on attempt 1</stackTrace>
        <system-out>[[ATTACHMENT|../test-results/llm-flaky/error-context.md]]</system-out>
      </flakyError>
      <flakyError message="wrong answer on attempt 2" type="Error" time="0.112">
        <stackTrace>Error: wrong answer on attempt 2</stackTrace>
        <system-out>[[ATTACHMENT|../test-results/llm-flaky-retry1/error-context.md]]</system-out>
      </flakyError>
    </testcase>
  </testsuite>
</testsuites>
