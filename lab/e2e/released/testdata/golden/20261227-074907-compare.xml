<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="racelab" tests="1" failures="0" errors="0" skipped="0">
  <testsuite name="racelab" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="racelab" name="compare" time="0">
      <system-out>improved: the base failed 10/20 and the head 0/20, which is too few clean trials to call it fixed.</system-out>
    </testcase>
  </testsuite>
</testsuites>
