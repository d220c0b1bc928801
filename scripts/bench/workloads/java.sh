#!/bin/bash
# Java platform threads: 16 tokens go round a ring of 256 threads joined by blocking queues, with
# garbage collection, a stack overflow and an interrupted read.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need java=default-jdk-headless javac=default-jdk-headless
plain javac -J-XX:-UsePerfData -J-XX:TieredStopAtLevel=1 -d . "$PROGRAMS/Ring.java" ||
  fail "javac failed"
under java -XX:-UsePerfData -XX:+UseG1GC -Xmx128m -cp . Ring "$SECS" >out.log
result "$(cat out.log)" handoffs/s
