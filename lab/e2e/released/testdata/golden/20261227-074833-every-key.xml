<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="racelab" tests="4" failures="0" errors="0" skipped="0">
  <testsuite name="every-key" tests="4" failures="0" errors="0" skipped="0">
    <testcase classname="every-key" name="naive/cpus=0.5,cores=1,gomaxprocs=2,load=0,shim=none,hold=none,env.FLAVOUR=plain" time="0.326">
      <system-out>failures: 3/6 50% (12-88)&#xA;median window: 0.065 ms (0.038-0.56)&#xA;3 failures: the trial is odd&#xA;warning: Other work on the host was heavy (75% of the cores&#39; time). It acts as load that nobody asked for, and can move rates and latencies. Run again on a quiet machine.</system-out>
    </testcase>
    <testcase classname="every-key" name="naive/cpus=0.5,cores=1,gomaxprocs=2,load=1,shim=none,hold=none,env.FLAVOUR=plain" time="0.541">
      <system-out>failures: 3/6 50% (12-88)&#xA;median window: 0.26 ms (0.048-0.77)&#xA;3 failures: the trial is odd&#xA;warning: Other work on the host was heavy (78% of the cores&#39; time). It acts as load that nobody asked for, and can move rates and latencies. Run again on a quiet machine.</system-out>
    </testcase>
    <testcase classname="every-key" name="fixed/cpus=0.5,cores=1,gomaxprocs=2,load=0,shim=none,hold=none,env.FLAVOUR=plain" time="0.000">
      <system-out>failures: 0/6 0% (0-46)&#xA;median trial: 0.012 ms (0.01-0.048)&#xA;warning: Other work on the host was heavy (49% of the cores&#39; time). It acts as load that nobody asked for, and can move rates and latencies. Run again on a quiet machine.</system-out>
    </testcase>
    <testcase classname="every-key" name="fixed/cpus=0.5,cores=1,gomaxprocs=2,load=1,shim=none,hold=none,env.FLAVOUR=plain" time="0.000">
      <system-out>failures: 0/6 0% (0-46)&#xA;median trial: 0.021 ms (0.015-0.092)&#xA;warning: Other work on the host was heavy (70% of the cores&#39; time). It acts as load that nobody asked for, and can move rates and latencies. Run again on a quiet machine.</system-out>
    </testcase>
  </testsuite>
</testsuites>
