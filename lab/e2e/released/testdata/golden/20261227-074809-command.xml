<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="racelab" tests="2" failures="2" errors="0" skipped="0">
  <testsuite name="command" tests="2" failures="2" errors="0" skipped="0">
    <testcase classname="command" name="command/env.MODE=quick" time="0.419">
      <failure message="expected to pass, but 4 of 12 failed">4 failures:&#xA;queue.drains: got 2 &amp; want &lt;1&gt; | queue.sh:7: the queue | is not empty</failure>
      <system-out>failures: 4/12 33% (9.9-65)&#xA;median trial: 30.7 ms (26.3-47.7)&#xA;4 failures: queue.drains: got 2 &amp; want &lt;1&gt; | queue.sh:7: the queue | is not empty&#xA;test queue.drains: 4/12 33% (9.9-65)&#xA;warning: Other work on the host was heavy (88% of the cores&#39; time). It acts as load that nobody asked for, and can move rates and latencies. Run again on a quiet machine.</system-out>
    </testcase>
    <testcase classname="command" name="command/env.MODE=full" time="0.477">
      <failure message="expected to pass, but 4 of 12 failed">4 failures:&#xA;queue.drains: got 2 &amp; want &lt;1&gt; | queue.sh:7: the queue | is not empty</failure>
      <system-out>failures: 4/12 33% (9.9-65)&#xA;median trial: 31.9 ms (25.6-44.8)&#xA;4 failures: queue.drains: got 2 &amp; want &lt;1&gt; | queue.sh:7: the queue | is not empty&#xA;test queue.drains: 4/12 33% (9.9-65)&#xA;warning: Other work on the host was heavy (91% of the cores&#39; time). It acts as load that nobody asked for, and can move rates and latencies. Run again on a quiet machine.</system-out>
    </testcase>
  </testsuite>
</testsuites>
