// Spins at the bottom of a few calls, in a goroutine: for ever, or with an argument for a moment.
package main

import (
	"os"
	"time"
)

var sink uint64

//go:noinline
func leaf(value uint64) uint64 {
	for i := 0; i < 1000; i++ {
		value = value*value + 1
	}
	return value
}

//go:noinline
func middle() {
	sink = leaf(sink)
}

func worker() {
	for i := 0; len(os.Args) < 2 || i < 50000; i++ {
		middle()
	}
	os.Exit(0)
}

func main() {
	if os.Getenv("CLOCK") != "" { // The vdso runs on the thread's own stack.
		for {
			time.Now()
		}
	}
	go worker()
	select {}
}
