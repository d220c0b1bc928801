#!/bin/bash
# Apache worker MPM (one thread per connection) with 256 keep-alive connections; every body is
# checked.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need apache2=apache2-bin wrk
port=$(free_port)
chmod 755 "$T"
mkdir -m 755 www && printf %s "$BODY" >www/page && chmod 644 www/page
cat >httpd.conf <<CONF
LoadModule mpm_worker_module /usr/lib/apache2/modules/mod_mpm_worker.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
ServerName 127.0.0.1
Listen 127.0.0.1:$port
User nobody
Group nogroup
DefaultRuntimeDir $T
PidFile $T/pid
ErrorLog $T/error.log
DocumentRoot $T/www
MaxKeepAliveRequests 0
ServerLimit 1
StartServers 1
ThreadLimit 300
ThreadsPerChild 300
MaxRequestWorkers 300
MaxSpareThreads 600
CONF
# NO_DETACH keeps Apache in the foreground, in a process group of its own.
serve apache2 -d "$T" -f "$T/httpd.conf" -DNO_DETACH
wait_port "$port"
http_load "http://127.0.0.1:$port/page" 256
stop_server
! grep -E 'exit signal|did not exit' error.log || fail "a child crashed or hung"
result "$RPS" requests/s
