package webhook

import (
	"encoding/json"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/eventail-dev/eventail/shared/problem"
)

func TestSignAgreesWithTheSDKsVectors(t *testing.T) {
	text, err := os.ReadFile("../../sdk/testdata/webhook-vectors.json")
	if err != nil {
		t.Fatal(err)
	}
	var file struct {
		BadSecrets []string
		Vectors    []struct {
			Name, Body string
			SignedWith []string
			Headers    map[string]string
		}
	}
	if err := json.Unmarshal(text, &file); err != nil {
		t.Fatal(err)
	}
	signed := 0
	for _, v := range file.Vectors {
		if v.SignedWith == nil {
			continue
		}
		signed++
		for _, secret := range v.SignedWith {
			if err := CheckSecret(secret); err != nil {
				t.Errorf("%s: %v", v.Name, err)
			}
		}
		got, want := http.Header{}, http.Header{}
		for name, value := range v.Headers {
			want[name] = []string{value}
		}
		request := Request{ID: v.Headers["webhook-id"], Type: "job.completed", Body: []byte(v.Body), Secrets: v.SignedWith}
		Sign(got, request, time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", v.Name, diff)
		}
	}
	for _, secret := range file.BadSecrets {
		if err := CheckSecret(secret); !problem.Is(err, problem.CodeInvalid) {
			t.Errorf("%q: got %v, want a refusal", secret, err)
		}
	}
	if signed == 0 || len(file.BadSecrets) == 0 {
		t.Error("the file has no vectors for the server")
	}
}
