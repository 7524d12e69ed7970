// Times calls through cgo, for crates/bindings/compare. Its compare.py describes the input and the answers.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"example/quorate"
)

type workload struct {
	Keys, Proofs []byte
	Claims       []struct {
		Signature, Message []byte
		Signers            []uint32
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	var given workload
	file, err := os.ReadFile(os.Args[1])
	check(err)
	check(json.Unmarshal(file, &given))
	verifier, err := quorate.NewVerifier()
	check(err)
	_, err = verifier.AddKeys(given.Keys, given.Proofs)
	check(err)

	for requests := bufio.NewScanner(os.Stdin); requests.Scan(); {
		var size, calls int
		_, err = fmt.Sscan(requests.Text(), &size, &calls)
		check(err)
		var times []float64
		for range calls {
			start := time.Now()
			claims := make([]quorate.Claim, size)
			for at, claim := range given.Claims[:size] {
				parts := []quorate.Part{{Signers: claim.Signers, Message: claim.Message}}
				claims[at] = quorate.Claim{Signature: claim.Signature, Parts: parts}
			}
			holds, err := verifier.Verify(claims)
			seconds := time.Since(start).Seconds()
			check(err)
			if slices.Contains(holds, false) {
				log.Fatal("a claim does not hold")
			}
			times = append(times, seconds)
		}
		check(json.NewEncoder(os.Stdout).Encode(times))
	}
}
