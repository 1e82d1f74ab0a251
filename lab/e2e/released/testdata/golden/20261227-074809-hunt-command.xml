<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="racelab" tests="1" failures="1" errors="0" skipped="0">
  <testsuite name="racelab" tests="1" failures="1" errors="0" skipped="0">
    <testcase classname="racelab" name="hunt" time="0">
      <failure message="The command fails 6/6 (control 0/6) when bash is held before write(journal)."></failure>
      <system-out>The command fails 6/6 (control 0/6) when bash is held before write(journal).</system-out>
    </testcase>
  </testsuite>
</testsuites>
