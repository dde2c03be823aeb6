package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/eventail-dev/eventail/shared/problem"
)

const (
	minSecretLength = 16
	maxSecretLength = 256
	// Standard Webhooks spells a key as this prefix and base64.
	encodedPrefix = "whsec_"
)

// CheckSecret returns a problem unless secret can sign. It never repeats the secret.
func CheckSecret(secret string) error {
	if length := utf8.RuneCountInString(secret); length < minSecretLength || length > maxSecretLength {
		return problem.Field("secret", "must be %d to %d characters long", minSecretLength, maxSecretLength)
	}
	key, err := standardKey(secret)
	switch {
	case err != nil && strings.ContainsFunc(secret, unicode.IsSpace):
		return problem.Field("secret", "begins with %s, so the rest must be base64: remove its spaces and line breaks", encodedPrefix)
	case err != nil:
		return problem.Field("secret", "begins with %s, so the rest must be base64, with + and / rather than - and _", encodedPrefix)
	case len(key) == 0:
		return problem.Field("secret", "holds no key after %s, so anyone could sign with it", encodedPrefix)
	}
	return nil
}

// Sign sets the headers that identify a request and prove its origin, with one signature of each scheme for each secret.
func Sign(header http.Header, request Request, at time.Time) {
	timestamp := strconv.FormatInt(at.Unix(), 10)
	own, standard := []string{"t=" + timestamp}, []string(nil)
	for _, secret := range request.Secrets {
		own = append(own, "v1="+hex.EncodeToString(mac([]byte(secret), timestamp+".", request.Body)))
		key, _ := standardKey(secret) // CheckSecret has passed
		standard = append(standard, "v1,"+base64.StdEncoding.EncodeToString(mac(key, request.ID+"."+timestamp+".", request.Body)))
	}
	// Assigned directly, so that the names go out spelled as they are documented. HTTP/2 has only lower case.
	header["X-ProfessorX-Event-Id"] = []string{request.ID}
	header["X-ProfessorX-Event-Type"] = []string{request.Type}
	header["X-ProfessorX-Signature"] = []string{strings.Join(own, ",")}
	header["webhook-id"] = []string{request.ID}
	header["webhook-timestamp"] = []string{timestamp}
	header["webhook-signature"] = []string{strings.Join(standard, " ")}
}

// standardKey skips line breaks, as package base64 does, but refuses one that follows the padding.
func standardKey(secret string) ([]byte, error) {
	if encoded, ok := strings.CutPrefix(secret, encodedPrefix); ok {
		return base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	}
	return []byte(secret), nil
}

func mac(key []byte, prefix string, body []byte) []byte {
	sum := hmac.New(sha256.New, key)
	sum.Write([]byte(prefix))
	sum.Write(body)
	return sum.Sum(nil)
}
