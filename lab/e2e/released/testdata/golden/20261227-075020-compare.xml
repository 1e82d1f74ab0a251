<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="racelab" tests="1" failures="1" errors="0" skipped="0">
  <testsuite name="racelab" tests="1" failures="1" errors="0" skipped="0">
    <testcase classname="racelab" name="compare" time="0">
      <failure message="The tests caught 1 of 2 breaks; nothing caught no-wait.patch."></failure>
      <system-out>The tests caught 1 of 2 breaks; nothing caught no-wait.patch.</system-out>
    </testcase>
  </testsuite>
</testsuites>
