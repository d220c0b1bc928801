// A Go program that is linked with libc, so that its runtime starts threads with pthread_create.
package main

// #include <unistd.h>
import "C"

import "fmt"

func main() {
	done := make(chan C.int)
	for i := 0; i < 8; i++ {
		go func() { done <- C.usleep(1000) }()
	}
	for i := 0; i < 8; i++ {
		<-done
	}
	fmt.Println("ok")
}
