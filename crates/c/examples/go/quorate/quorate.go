// Package quorate wraps a part of libquorate through cgo. Copy it, and extend it as you need.
package quorate

// #cgo pkg-config: quorate
// #include <quorate.h>
import "C"

import (
	"errors"
	"runtime"
	"unsafe"
)

// A Part says that the keys with these indices signed this message.
type Part struct {
	Signers []uint32
	Message []byte
}

// A Claim says that a signature is the sum of its parts' signatures.
type Claim struct {
	Signature []byte
	Parts     []Part
}

// A Verifier has a registry of keys in G1, and the IETF's tags. Goroutines may share it.
type Verifier struct {
	verifier *C.quorate_verifier
	registry *C.quorate_registry
}

// An Engine verifies certificates. Goroutines may share it.
type Engine struct {
	engine *C.quorate_engine
}

func check(status C.quorate_status, failure *C.quorate_error) error {
	if status == C.QUORATE_STATUS_OK {
		return nil
	}
	return errors.New(C.GoString(&failure.message[0]))
}

// pin gives C a slice without a copy. Go's memory must be pinned while another structure points C to it.
func pin[T any](pinner *runtime.Pinner, slice []T) *T {
	if len(slice) == 0 {
		return nil
	}
	pinner.Pin(&slice[0])
	return &slice[0]
}

func lend(pinner *runtime.Pinner, bytes []byte) C.quorate_bytes {
	return C.quorate_bytes{data: (*C.uint8_t)(pin(pinner, bytes)), length: C.size_t(len(bytes))}
}

// NewVerifier makes a verifier without keys. Close it when you are done.
func NewVerifier() (*Verifier, error) {
	var failure C.quorate_error
	made := &Verifier{}
	tag := C.quorate_message_tag(C.QUORATE_SCHEME_MIN_PK)
	status := C.quorate_verifier_new(C.QUORATE_SCHEME_MIN_PK, tag, nil, &made.verifier, &failure)
	if status == C.QUORATE_STATUS_OK {
		status = C.quorate_registry_new(made.verifier, &made.registry, &failure)
	}
	if err := check(status, &failure); err != nil {
		made.Close()
		return nil, err
	}
	return made, nil
}

// Close frees the verifier, once no call is using it.
func (v *Verifier) Close() {
	C.quorate_registry_free(v.registry)
	C.quorate_verifier_free(v.verifier)
	*v = Verifier{}
}

// AddKeys checks compressed keys and their proofs of possession, each end to end, and gives the first one's index.
func (v *Verifier) AddKeys(keys, proofs []byte) (uint32, error) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	var failure C.quorate_error
	var first C.uint32_t
	status := C.quorate_registry_add_with_proofs(v.registry, lend(&pinner, keys), lend(&pinner, proofs), &first, &failure)
	return uint32(first), check(status, &failure)
}

// Verify tells whether each claim holds.
func (v *Verifier) Verify(claims []Claim) ([]bool, error) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	lent := make([]C.quorate_claim, len(claims))
	for at, claim := range claims {
		parts := make([]C.quorate_part, len(claim.Parts))
		for place, part := range claim.Parts {
			parts[place] = C.quorate_part{
				message:     lend(&pinner, part.Message),
				registry:    v.registry,
				indices:     (*C.uint32_t)(pin(&pinner, part.Signers)),
				index_count: C.size_t(len(part.Signers)),
			}
		}
		lent[at] = C.quorate_claim{
			signature:  lend(&pinner, claim.Signature),
			parts:      pin(&pinner, parts),
			part_count: C.size_t(len(parts)),
		}
	}

	var failure C.quorate_error
	verdicts := make([]C.quorate_verdict, len(claims))
	status := C.quorate_verify(v.verifier, unsafe.SliceData(lent), C.size_t(len(lent)), unsafe.SliceData(verdicts), &failure)
	holds := make([]bool, len(claims))
	for at, verdict := range verdicts {
		holds[at] = verdict == C.QUORATE_VERDICT_VALID
	}
	return holds, check(status, &failure)
}

// NewEngine checks the content of a validator set's file. Close the engine when you are done.
func NewEngine(set []byte) (*Engine, error) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	var failure C.quorate_error
	made := &Engine{}
	lent := lend(&pinner, set)
	if err := check(C.quorate_engine_new(&lent, 1, nil, &made.engine, &failure), &failure); err != nil {
		return nil, err
	}
	return made, nil
}

// Close frees the engine, once no call is using it.
func (e *Engine) Close() {
	C.quorate_engine_free(e.engine)
	e.engine = nil
}

// Lines gives a line of JSON for each certificate, with the verdict of a ledger that lasts for this call.
func (e *Engine) Lines(certificates []byte) (string, error) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	var failure C.quorate_error
	var lines *C.char
	status := C.quorate_verify_certificates(e.engine, lend(&pinner, certificates), false, &lines, &failure)
	defer C.quorate_string_free(lines)
	return C.GoString(lines), check(status, &failure)
}
