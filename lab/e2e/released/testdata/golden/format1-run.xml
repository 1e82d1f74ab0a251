<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="racelab" tests="4" failures="0" errors="0" skipped="0">
  <testsuite name="every-key" tests="4" failures="0" errors="0" skipped="0">
    <testcase classname="every-key" name="naive/cpus=0.5,cores=1,gomaxprocs=2,load=0,shim=none,hold=none,env.FLAVOUR=plain" time="0.072">
      <system-out>failures: 3/6 50% (12-88)&#xA;median window: 0.052 ms (0.033-0.16)&#xA;3 failures: the trial is odd</system-out>
    </testcase>
    <testcase classname="every-key" name="naive/cpus=0.5,cores=1,gomaxprocs=2,load=1,shim=none,hold=none,env.FLAVOUR=plain" time="0.227">
      <system-out>failures: 3/6 50% (12-88)&#xA;median window: 0.034 ms (0.027-0.076)&#xA;3 failures: the trial is odd</system-out>
    </testcase>
    <testcase classname="every-key" name="fixed/cpus=0.5,cores=1,gomaxprocs=2,load=0,shim=none,hold=none,env.FLAVOUR=plain" time="0.000">
      <system-out>failures: 0/6 0% (0-46)&#xA;median trial: 0.012 ms (0.011-0.05)</system-out>
    </testcase>
    <testcase classname="every-key" name="fixed/cpus=0.5,cores=1,gomaxprocs=2,load=1,shim=none,hold=none,env.FLAVOUR=plain" time="0.000">
      <system-out>failures: 0/6 0% (0-46)&#xA;median trial: 0.013 ms (0.011-0.025)&#xA;warning: Other work on the host was heavy (41% of the cores&#39; time). It acts as load that nobody asked for, and can move rates and latencies. Run again on a quiet machine.</system-out>
    </testcase>
  </testsuite>
</testsuites>
