<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="racelab" tests="1" failures="0" errors="0" skipped="0">
  <testsuite name="racelab" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="racelab" name="bisect" time="0">
      <system-out>Found: failures rose from 0/54 to 54/54 at 9c8d1853bf1a (Drop the lock), with probability 0.996.</system-out>
    </testcase>
  </testsuite>
</testsuites>
