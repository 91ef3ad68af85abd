// Spins for ever at the bottom of a few calls, in a goroutine.
package main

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
	for {
		middle()
	}
}

func main() {
	go worker()
	select {}
}
