// Calls C from 32 goroutines and prints callbacks a second. Usage: prog SECONDS
package main

// long add(long);
// long on_thread(long);
import "C"
import (
	"fmt"
	"os"
	"runtime"
	"time"
)

//export twice
func twice(v C.long) C.long { return 2 * v }

func main() {
	length, _ := time.ParseDuration(os.Args[1] + "s")
	start, counts, total := time.Now(), make(chan C.long), C.long(0)
	for g := 0; g < 32; g++ {
		go func() {
			n := C.long(0)
			for ; time.Since(start) < length; n++ {
				if C.add(1); C.on_thread(n) != 2*n {
					panic("wrong callback result")
				}
			}
			counts <- n
		}()
	}
	for g := 0; g < 32; g++ {
		total += <-counts
	}
	elapsed := time.Since(start)
	go func() {
		for {
		}
	}()
	time.Sleep(20 * time.Millisecond)
	runtime.GC()
	if C.add(0) != total {
		panic("wrong count")
	}
	fmt.Printf("%f\n", float64(total)/elapsed.Seconds())
}
