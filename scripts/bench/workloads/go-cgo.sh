#!/bin/bash
# A Go program that uses cgo: 32 goroutines call C, C threads call back into Go, and the collector
# preempts a busy loop.
# shellcheck source=scripts/bench/workloads/lib.sh
. "$(dirname "$0")/lib.sh"
need go=golang-go gcc
cp "$PROGRAMS"/cgo/* .
plain env CGO_ENABLED=1 GOCACHE="$T/cache" GOPATH="$T/gopath" GOPROXY=off GOTOOLCHAIN=local \
  go build -o prog . || fail "go build failed"
under ./prog "$SECS" >out.log
result "$(cat out.log)" callbacks/s
