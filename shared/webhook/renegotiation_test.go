package webhook

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
)

const handshakeRecord = 22

// Go's server can't renegotiate, so this one only asks, and sees whether a new handshake begins or an alert refuses it.
func TestTheSenderRenegotiatesWhenAsked(t *testing.T) {
	reply := make(chan byte, 1)
	r := newRig(t, serveTCP(t, func(conn net.Conn, _ int) {
		var keyLog strings.Builder
		config := serverTLS()
		config.MaxVersion, config.CipherSuites = tls.VersionTLS12, []uint16{tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256}
		config.KeyLogWriter = &keyLog
		recorded := &recordingConn{Conn: conn}
		ask := func(*http.Request) {
			serverRandom := recorded.written.Bytes()[11:43]
			_, _ = conn.Write(helloRequest(t, keyLog.String(), serverRandom))
			recordType := make([]byte, 1)
			_, _ = io.ReadFull(conn, recordType)
			reply <- recordType[0]
		}
		answerHTTP1(tls.Server(recorded, config), ask, "")
	}))
	r.send(hookURL)
	if got := <-reply; got != handshakeRecord {
		t.Errorf("the sender replied with a record of type %d, want a handshake", got)
	}
}

type recordingConn struct {
	net.Conn
	written bytes.Buffer
}

func (c *recordingConn) Write(data []byte) (int, error) {
	c.written.Write(data)
	return c.Conn.Write(data)
}

// helloRequest returns the server's first record after its Finished, sealed with AES-128-GCM (RFC 5246 and RFC 5288).
func helloRequest(t *testing.T, keyLog string, serverRandom []byte) []byte {
	fields := strings.Fields(keyLog) // a label, the client's random, and the master secret
	clientRandom, _ := hex.DecodeString(fields[1])
	master, _ := hex.DecodeString(fields[2])
	sum := func(data ...[]byte) []byte {
		h := hmac.New(sha256.New, master)
		h.Write(slices.Concat(data...))
		return h.Sum(nil)
	}
	seed := slices.Concat([]byte("key expansion"), serverRandom, clientRandom)
	keys := slices.Concat(sum(sum(seed), seed), sum(sum(sum(seed)), seed))
	serverKey, serverSalt := keys[16:32], keys[36:40]

	block, _ := aes.NewCipher(serverKey) // the size is right
	gcm, err := cipher.NewGCM(block)
	if err != nil {
		t.Error(err)
		return nil
	}
	sequence, header, content := []byte{7: 1}, []byte{handshakeRecord, 3, 3, 0}, make([]byte, 4)
	sealed := gcm.Seal(nil, slices.Concat(serverSalt, sequence), content, slices.Concat(sequence, header, []byte{byte(len(content))}))
	return slices.Concat(header, []byte{byte(len(sequence) + len(sealed))}, sequence, sealed)
}
