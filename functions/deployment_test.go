//go:build standins

package functions

import (
	"bytes"
	"encoding/json" // Lambda's event types are written for this package
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/eventail-dev/eventail/localstack/standins"
	"github.com/eventail-dev/eventail/shared/backend/awsbackend"
	"github.com/eventail-dev/eventail/shared/deployed/setting"
)

const (
	samplesFolder = "../events/lambda"
	// adminKey is the key that the HTTP samples carry.
	adminKey = "sample-key-for-local-invocations"
)

var client = &http.Client{Timeout: patience}

// A deployment is what the stack would create, on the stand-ins.
type deployment struct {
	aws       aws.Config
	resources awsbackend.Resources
	// failures is the bucket of dispatch's failed batches.
	failures string
	env      []string
}

func deploy(t *testing.T) *deployment {
	t.Helper()
	config, resources := standins.New(t)
	failures, err := standins.Bucket(t.Context(), config, standins.Prefix(), setting.DispatchFailures)
	check(t, err)
	env := append(resources.Environ(),
		setting.Retention+"=30d", setting.AdminSecret+"="+createSecret(t, config, adminKey), setting.DispatchFailures+"="+failures)
	return &deployment{config, resources, failures, env}
}

// createSecret returns the secret's ARN.
func createSecret(t *testing.T, config aws.Config, value string) string {
	t.Helper()
	secret, err := secretsmanager.NewFromConfig(config).CreateSecret(t.Context(), &secretsmanager.CreateSecretInput{
		Name: aws.String(standins.Prefix()), SecretString: &value,
	})
	check(t, err)
	return aws.ToString(secret.ARN)
}

// A function is a binary under Lambda's emulator, which takes one invocation at a time.
type function struct {
	*process
	url string
}

func (d *deployment) function(t *testing.T, name string, env ...string) function {
	t.Helper()
	bootstrap := filepath.Join(t.TempDir(), "bootstrap")
	check(t, os.Symlink(binary(name), bootstrap))
	address := freeAddress()
	emulator := start(t, address, append(env, d.env...), os.Getenv(rieVariable),
		"--runtime-interface-emulator-address", address, "--runtime-api-address", freeAddress(), bootstrap)
	return function{emulator, "http://" + address + "/2015-03-31/functions/function/invocations"}
}

// invoke fails the test if the handler returns an error.
func invoke[Answer any](t *testing.T, f function, event any) (answer Answer) {
	t.Helper()
	payload, err := json.Marshal(event)
	check(t, err)
	response, err := client.Post(f.url, "application/json", bytes.NewReader(payload))
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	// The emulator gives a handler's error the status 200.
	if response.StatusCode != http.StatusOK || decode[struct{ ErrorType string }](t, string(body)).ErrorType != "" {
		t.Fatalf("the invocation failed: %s: %s", response.Status, body)
	}
	return decode[Answer](t, string(body))
}

// serve returns the body of the api function's answer, which must have that status.
func serve(t *testing.T, api function, request any, status int) string {
	t.Helper()
	response := invoke[events.APIGatewayV2HTTPResponse](t, api, request)
	if response.StatusCode != status {
		t.Fatalf("got %d %s, want %d", response.StatusCode, response.Body, status)
	}
	return strings.TrimSpace(response.Body)
}

// post is the sample of a publication, with another path and body.
func post(t *testing.T, path, body string) events.APIGatewayV2HTTPRequest {
	t.Helper()
	request := sample[events.APIGatewayV2HTTPRequest](t, "http-publish.json")
	request.RawPath, request.RequestContext.HTTP.Path, request.Body = path, path, body
	delete(request.Headers, "idempotency-key")
	return request
}

// verbatim is a sample with every field that its file has.
func verbatim(t *testing.T, name string) json.RawMessage {
	t.Helper()
	return sample[json.RawMessage](t, name)
}

func sample[Event any](t *testing.T, name string) Event {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(samplesFolder, name))
	check(t, err)
	return decode[Event](t, string(text))
}

func decode[Value any](t *testing.T, text string) (value Value) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("decode %s: %v", text, err)
	}
	return value
}

func idOf(t *testing.T, record string) string {
	t.Helper()
	return decode[struct{ ID string }](t, record).ID
}
