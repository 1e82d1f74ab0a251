<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="racelab" tests="5" failures="0" errors="0" skipped="1">
  <testsuite name="unit" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="unit" name="command/plain" time="0.123">
      <system-out>failures: 0/5 0% (0-52)&#xA;median trial: 20 ms&#xA;warning: Other work on the host was heavy (84% of the cores&#39; time). It acts as load that nobody asked for, and can move rates and latencies. Run again on a quiet machine.</system-out>
    </testcase>
  </testsuite>
  <testsuite name="queue" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="queue" name="command/plain" time="0.307">
      <system-out>failures: 1/5 20% (0.5-72)&#xA;median trial: 44.4 ms&#xA;1 failure: queue.drains: got 2 &amp; want &lt;1&gt; | queue.sh:7: the queue | is not empty&#xA;test queue.drains: 1/5 20% (0.5-72)&#xA;warning: Other work on the host was heavy (90% of the cores&#39; time). It acts as load that nobody asked for, and can move rates and latencies. Run again on a quiet machine.</system-out>
    </testcase>
  </testsuite>
  <testsuite name="every-key" tests="2" failures="0" errors="0" skipped="0">
    <testcase classname="every-key" name="naive/cpus=0.5,cores=1,gomaxprocs=2,load=0,shim=none,hold=none,env.FLAVOUR=plain" time="0.207">
      <system-out>failures: 3/5 60% (15-95)&#xA;median window: 0.066 ms&#xA;3 failures: the trial is odd&#xA;warning: Other work on the host was heavy (68% of the cores&#39; time). It acts as load that nobody asked for, and can move rates and latencies. Run again on a quiet machine.</system-out>
    </testcase>
    <testcase classname="every-key" name="fixed/cpus=0.5,cores=1,gomaxprocs=2,load=0,shim=none,hold=none,env.FLAVOUR=plain" time="0.000">
      <system-out>failures: 0/5 0% (0-52)&#xA;median trial: 0.027 ms&#xA;warning: Other work on the host was heavy (86% of the cores&#39; time). It acts as load that nobody asked for, and can move rates and latencies. Run again on a quiet machine.</system-out>
    </testcase>
  </testsuite>
  <testsuite name="gate" tests="1" failures="0" errors="0" skipped="1">
    <testcase classname="gate" name="inconclusive: first-night" time="0">
      <skipped message="There is no baseline yet at nightly.baseline.json, so cells were compared only with their expectations. To make this run the baseline: `racelab accept results/20261227-074808-nightly --baseline nightly.baseline.json`."></skipped>
      <system-out>There is no baseline yet at nightly.baseline.json, so cells were compared only with their expectations. To make this run the baseline: `racelab accept results/20261227-074808-nightly --baseline nightly.baseline.json`.</system-out>
    </testcase>
  </testsuite>
</testsuites>
