<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="racelab" tests="4" failures="0" errors="0" skipped="0">
  <testsuite name="every-key" tests="4" failures="0" errors="0" skipped="0">
    <testcase classname="every-key" name="naive/cpus=0.5,cores=1,gomaxprocs=2,load=0,shim=none,hold=none,env.FLAVOUR=plain" time="0.408">
      <system-out>failures: 4/8 50% (16-84)&#xA;median window: 0.12 ms (0.053-2.49)&#xA;4 failures: the trial is odd&#xA;warning: Other work on the host was heavy (76% of the cores&#39; time). It acts as load that nobody asked for, and can move rates and latencies. Run again on a quiet machine.</system-out>
    </testcase>
    <testcase classname="every-key" name="naive/cpus=0.5,cores=1,gomaxprocs=2,load=1,shim=none,hold=none,env.FLAVOUR=plain" time="0.762">
      <system-out>failures: 4/8 50% (16-84)&#xA;median window: 0.19 ms (0.054-2.59)&#xA;4 failures: the trial is odd&#xA;warning: Other work on the host was heavy (78% of the cores&#39; time). It acts as load that nobody asked for, and can move rates and latencies. Run again on a quiet machine.</system-out>
    </testcase>
    <testcase classname="every-key" name="fixed/cpus=0.5,cores=1,gomaxprocs=2,load=0,shim=none,hold=none,env.FLAVOUR=plain" time="0.000">
      <system-out>failures: 0/8 0% (0-37)&#xA;median trial: 0.014 ms (0.01-0.018)&#xA;warning: Other work on the host was heavy (85% of the cores&#39; time). It acts as load that nobody asked for, and can move rates and latencies. Run again on a quiet machine.</system-out>
    </testcase>
    <testcase classname="every-key" name="fixed/cpus=0.5,cores=1,gomaxprocs=2,load=1,shim=none,hold=none,env.FLAVOUR=plain" time="0.000">
      <system-out>failures: 0/8 0% (0-37)&#xA;median trial: 0.025 ms (0.014-0.12)&#xA;warning: Other work on the host was heavy (79% of the cores&#39; time). It acts as load that nobody asked for, and can move rates and latencies. Run again on a quiet machine.</system-out>
    </testcase>
  </testsuite>
</testsuites>
