<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="racelab" tests="5" failures="1" errors="0" skipped="0">
  <testsuite name="unit" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="unit" name="command/plain" time="0.163">
      <system-out>failures: 5/5 100% (48-100)&#xA;median trial: 31.5 ms&#xA;5 failures: lost the race&#xA;warning: Other work on the host was heavy (93% of the cores&#39; time). It acts as load that nobody asked for, and can move rates and latencies. Run again on a quiet machine.</system-out>
    </testcase>
  </testsuite>
  <testsuite name="queue" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="queue" name="command/plain" time="0.185">
      <system-out>failures: 1/5 20% (0.5-72)&#xA;median trial: 28.4 ms&#xA;1 failure: queue.drains: got 2 &amp; want &lt;1&gt; | queue.sh:7: the queue | is not empty&#xA;test queue.drains: 1/5 20% (0.5-72)&#xA;warning: Other work on the host was heavy (88% of the cores&#39; time). It acts as load that nobody asked for, and can move rates and latencies. Run again on a quiet machine.</system-out>
    </testcase>
  </testsuite>
  <testsuite name="every-key" tests="2" failures="0" errors="0" skipped="0">
    <testcase classname="every-key" name="naive/cpus=0.5,cores=1,gomaxprocs=2,load=0,shim=none,hold=none,env.FLAVOUR=plain" time="0.166">
      <system-out>failures: 3/5 60% (15-95)&#xA;median window: 0.091 ms&#xA;3 failures: the trial is odd&#xA;warning: Other work on the host was heavy (66% of the cores&#39; time). It acts as load that nobody asked for, and can move rates and latencies. Run again on a quiet machine.</system-out>
    </testcase>
    <testcase classname="every-key" name="fixed/cpus=0.5,cores=1,gomaxprocs=2,load=0,shim=none,hold=none,env.FLAVOUR=plain" time="0.000">
      <system-out>failures: 0/5 0% (0-52)&#xA;median trial: 0.018 ms&#xA;warning: Other work on the host was heavy (68% of the cores&#39; time). It acts as load that nobody asked for, and can move rates and latencies. Run again on a quiet machine.</system-out>
    </testcase>
  </testsuite>
  <testsuite name="gate" tests="1" failures="1" errors="0" skipped="0">
    <testcase classname="gate" name="unit/command/plain: failure rate" time="0">
      <failure message="the failure rate of unit/command/plain rose to 60/60, against 0/60 for the baseline&#39;s own build run beside it. It fails with: lost the race"></failure>
      <system-out>the failure rate of unit/command/plain rose to 60/60, against 0/60 for the baseline&#39;s own build run beside it. It fails with: lost the race</system-out>
    </testcase>
  </testsuite>
</testsuites>
