#!/bin/sh
# One test of three fails in every third trial, and one is skipped.
[ $((TRIAL % 3)) = 0 ] && failure='<failure message="got 2 &amp; want &lt;1&gt;">queue.sh:7: the queue | is not empty</failure>'
cat >"$TRIAL_DIR/junit.xml" <<XML
<testsuite name="queue">
<testcase classname="queue" name="opens" time="0.01"/>
<testcase classname="queue" name="drains" time="0.02">$failure</testcase>
<testcase classname="queue" name="resizes"><skipped/></testcase>
</testsuite>
XML
[ -z "$failure" ]
