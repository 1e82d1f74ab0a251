<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="racelab" tests="1" failures="1" errors="0" skipped="0">
  <testsuite name="command" tests="1" failures="1" errors="0" skipped="0">
    <testcase classname="command" name="command/plain" time="0.203">
      <failure message="expected to pass, but 5 of 10 failed">1 failure:&#xA;lost the race in trial 10</failure>
      <system-out>failures: 5/10 50% (19-81)&#xA;median trial: 16.7 ms (8.97-36)&#xA;1 failure: lost the race in trial 10&#xA;1 failure: lost the race in trial 2&#xA;1 failure: lost the race in trial 4&#xA;1 failure: lost the race in trial 6&#xA;1 failure: lost the race in trial 8&#xA;warning: Other work on the host was heavy (87% of the cores&#39; time). It acts as load that nobody asked for, and can move rates and latencies. Run again on a quiet machine.</system-out>
    </testcase>
  </testsuite>
</testsuites>
