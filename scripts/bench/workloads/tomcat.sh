#!/bin/bash
# Tomcat (a poller that hands each request to one of 200 threads) with 128 keep-alive connections;
# every body is checked.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need java=default-jdk-headless javac=default-jdk-headless wrk
need /usr/share/java/tomcat10-embed-core.jar=libtomcat10-embed-java
need /usr/share/java/tomcat10-annotations-api.jar=libtomcat10-java
jars=/usr/share/java/tomcat10-embed-core.jar:/usr/share/java/tomcat10-annotations-api.jar
plain javac -J-XX:-UsePerfData -J-XX:TieredStopAtLevel=1 -cp "$jars" -d . "$PROGRAMS/Site.java" ||
  fail "javac failed"
port=$(free_port)
serve java -XX:-UsePerfData -XX:+UseG1GC -Xmx256m -cp "$jars:." Site "$port" "$BODY"
wait_port "$port"
plain wrk -t1 -c4 -d4s "http://127.0.0.1:$port/" >warm.log || fail "the warm-up failed"
http_load "http://127.0.0.1:$port/" 128
stop_server
result "$RPS" requests/s
