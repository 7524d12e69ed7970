// Verifies a batch of two claims, and then prints the verdict lines of a file of certificates.
//
//	go run . set-0.json certificates.jsonl
package main

import (
	"encoding/hex"
	"fmt"
	"log"
	"os"

	"example/quorate"
)

// Two keys, their proofs of possession, and their aggregate signature of "block 7".
const (
	keys = "" +
		"b1e6dbe8547e7a706979550fa5924fde554ec063f573a3886432622e2eadd912cbc3089d941d8fb5bf22fa92d89ee0ec" +
		"a7b346f6d9894d410a80b2151b2e9022aff37fef814282654cfd05a27282534b3113a736abec3f5b99b916108bf050de"
	proofs = "" +
		"960844c196f841f4e3c08c2207c1dc9172835c0a1c735502386ad4ffda68a81ef20e4b2091a607f49f8c87670b696eec" +
		"0bb8c1800d57eb41d62c83cafe2ccb484c62ec62a2b7c8b86dab74e33021e22d1e432ceec9d8c5c12353935e76fc0588" +
		"ad4ffc8a4fbd4f69be0b2f6bcd2b7f4d2a80c8d310612aaa5592d7994dd1c4e7a7fe94d95bca46e44ffb8c6436480445" +
		"0e96135477ebc244aa39c67c82ff9736b789e22607389c2f8626e06dc0ff2fb9cb6e990b49a07913505fa3d762236227"
	signature = "" +
		"b99e2bd7071cbe4a49b46f79b95454042ed4a15ea70bf1d7a1e24fc38e1fef63787d3262dcacf2571067986840ebfb21" +
		"07423a29c0a54095b1618845440d60042139e7dd03d9236285f46ee6a821336667a28d2434260c3d0347b6b9ccd6bd74"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: example SET CERTIFICATES")
	}
	verifier := must(quorate.NewVerifier())
	defer verifier.Close()
	must(verifier.AddKeys(must(hex.DecodeString(keys)), must(hex.DecodeString(proofs))))

	var claims []quorate.Claim
	for _, message := range []string{"block 7", "block 8"} {
		part := quorate.Part{Signers: []uint32{0, 1}, Message: []byte(message)}
		claims = append(claims, quorate.Claim{Signature: must(hex.DecodeString(signature)), Parts: []quorate.Part{part}})
	}
	for at, holds := range must(verifier.Verify(claims)) {
		fmt.Printf("claim %d: %t\n", at, holds)
	}

	engine := must(quorate.NewEngine(must(os.ReadFile(os.Args[1]))))
	defer engine.Close()
	fmt.Print(must(engine.Lines(must(os.ReadFile(os.Args[2])))))
}
