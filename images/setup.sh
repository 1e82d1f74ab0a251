#!/bin/sh
# Usage: racelab-setup COMMAND
# Runs a setup command as root, and gives what it made to the user of trials. The system's own files stay root's.
began=$(mktemp)
sleep 0.02 # file times move in ticks
/bin/sh -c "$1" || exit
chown -hR runner: /work
find / -xdev -mindepth 1 -regextype posix-extended -regex '/(dev|etc|proc|sys|usr)' -prune -o \
	-user root -cnewer "$began" ! -regex '/(home|opt|run|tmp|var)' -exec chown -h runner: {} +
rm -f "$began"
