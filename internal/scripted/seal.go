package scripted

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strings"
)

// thought is the thinking of every reply. Its characters are those that a careless round trip changes.
const thought = "Check that 1 < 2 && \"é\" ≠ 'e',\n\tthen answer. "

const nonceLength = 12

func nonce() string { return rand.Text()[:nonceLength] }

// digest needs no secret: it is there to catch accidents, and any later server must be able to check it.
func (r *request) digest(payload string) []byte {
	sum := sha256.Sum256([]byte(r.Format + "\x00" + r.Model + "\x00" + payload))
	return sum[:]
}

// seal attests that this model wrote payload and, if bound, that it did so after the prompt read so far.
func (r *request) seal(payload string, bound bool) string {
	if bound {
		hash := r.prompt().hash
		payload += string(hash[:])
	}
	return base64.StdEncoding.EncodeToString(r.digest(payload))
}

// sealed must be asked before the reply that holds the seal is added to the prompt.
func (r *request) sealed(payload, seal string) bool {
	return seal == r.seal(payload, false) || seal == r.seal(payload, true)
}

// newCallID makes an id that ownsCall recognises, and that a restarted server does not make again.
func (r *request) newCallID() string {
	id := "call_" + nonce()
	if r.Format == Anthropic {
		id = "toolu_" + nonce()
	}
	return id + "_" + r.callCheck(id)
}

func (r *request) ownsCall(id string) bool {
	i := strings.LastIndexByte(id, '_')
	return i >= 0 && id[i+1:] == r.callCheck(id[:i])
}

func (r *request) callCheck(id string) string { return hex.EncodeToString(r.digest(id)[:4]) }
