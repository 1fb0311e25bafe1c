<testsuites id="" name="" tests="4" failures="0" skipped="0" errors="0" time="3.6788980000000002">
  <testsuite name="llm.spec.js" timestamp="2026-12-25T10:33:34.907Z" hostname="model-a" tests="2" failures="0" skipped="0" time="0.371" errors="0">
    <testcase name="pass" classname="llm.spec.js" time="0.053">
</testcase>
  </testsuite>
  <testsuite name="llm.spec.js" timestamp="2026-12-25T10:33:34.907Z" hostname="model-b" tests="2" failures="0" skipped="0" time="0.304" errors="0">
    <testcase name="pass" classname="llm.spec.js" time="0.103">
</testcase>
  </testsuite>
</testsuites>
