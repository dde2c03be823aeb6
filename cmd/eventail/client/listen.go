package client

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/eventail-dev/eventail/cmd/eventail/usage"
	eventail "github.com/eventail-dev/eventail/sdk/go"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/webhook"
)

const (
	// receiverPoll is how often a receiver that is down is tried.
	receiverPoll = 500 * time.Millisecond
	// slowestPoll is for a receiver that hangs up, since it may be running its handler each time.
	slowestPoll = 4 * time.Second
)

var schemePattern = regexp.MustCompile(`^[^/?#]*://|^(?i:https?):/`)

type listenOptions struct {
	query          eventail.StreamQuery
	target, secret string
	eventID        string
	printSecret    bool
	skipVerify     bool
}

func newListen() *cobra.Command {
	var o listenOptions
	command := connected(&cobra.Command{
		Use:   "listen",
		Short: "Send events to a local receiver as signed webhooks",
		Long: `Send events to a receiver as signed webhooks, in order, with no tunnel or subscription.
The secret stays the same for the same API key.

While the receiver is down, fails the TLS handshake or hangs up without an answer, events
wait for it. A request that it answers, or keeps for 15 s, is shown and not repeated;
--event sends one event again.`,
		Example: `  eventail listen --forward-to localhost:3000/hook --type 'job.*'
  export WEBHOOK_SECRET=$(eventail listen --print-secret)`,
	}, o.run)
	addFilterFlags(command, &o.query.Filter)
	addCursorFlag(command, &o.query.Cursor)
	flags := command.Flags()
	flags.StringVarP(&o.target, "forward-to", "f", "", "the receiver's `URL`")
	flags.StringVar(&o.secret, "secret", "", "sign with this `secret`")
	flags.StringVar(&o.eventID, "event", "", "send only the event with this `id`, and exit once it is answered")
	flags.BoolVar(&o.printSecret, "print-secret", false, "print the secret and exit")
	flags.BoolVar(&o.skipVerify, "skip-verify", false, "accept any certificate from the receiver, such as a self-signed one")
	command.MarkFlagsOneRequired("forward-to", "print-secret")
	for _, name := range []string{"cursor", "type", "namespace-prefix", "workflow", "execution", "principal"} {
		command.MarkFlagsMutuallyExclusive("event", name)
	}
	return command
}

func (o *listenOptions) run(ctx context.Context, s session, _ []string) error {
	o.secret = cmp.Or(o.secret, deriveSecret(s.server.Key))
	if err := webhook.CheckSecret(o.secret); err != nil {
		return usage.Errorf("--%w", err)
	}
	if o.printSecret {
		return s.Result(fields{"secret": o.secret}, "%s", o.secret)
	}
	target, err := parseTarget(o.target)
	if err != nil {
		return err
	}
	sender := webhook.NewUnguardedSender(port.SystemClock{}, o.skipVerify)
	defer sender.Close()
	forward := func(e eventail.Event) (accepted bool, err error) {
		return s.forward(ctx, sender, webhook.Request{URL: target.String(), ID: e.ID, Type: e.Type, Body: e.Raw, Secrets: []string{o.secret}})
	}
	if o.eventID != "" {
		detail, err := s.Events.Get(ctx, o.eventID)
		if err != nil {
			return err
		}
		if detail.Event.Erased {
			return eventail.ErrErased
		}
		if accepted, err := forward(detail.Event); accepted || err != nil {
			return err
		}
		return errors.New("the receiver did not answer with a 2xx")
	}
	s.Note("Signing secret: %s", o.secret)
	return s.follow(ctx, o.query, "Forwarding to "+target.Redacted()+".", func(e eventail.Event) error {
		if e.Erased {
			s.Note("Passing over %s, which is erased, as a subscription would.", e.ID)
			return nil
		}
		accepted, err := forward(e)
		if !accepted && err == nil {
			s.Note("To send it again, run listen with --event %s", e.ID)
		}
		return err
	})
}

// forward holds an event until the receiver answers, as one under development is often down. It doesn't repeat
// a request that was answered, because a bug that one event sets off would then hold up all the others.
func (s session) forward(ctx context.Context, sender *webhook.Sender, request webhook.Request) (accepted bool, err error) {
	shownHints := map[string]bool{}
	for pause := receiverPoll; ; {
		result := sender.Send(ctx, request)
		if ctx.Err() != nil {
			return false, ctx.Err()
		}
		if hasArrived(&result) {
			return result.OK(), s.showResult(request, &result)
		}
		// The hint stands for the cause, whose own text differs from one connection to the next.
		if hint := hintFor(&result, request.ID); !shownHints[hint] {
			shownHints[hint] = true
			s.Note("%s. Holding %s and what follows until the receiver answers.", result.Error, request.ID)
			for line := range strings.SplitSeq(hint, "\n") {
				s.Note("%s", line)
			}
		}
		if result.Stage != webhook.StageResponse {
			pause = receiverPoll
		}
		if err := port.Sleep(ctx, pause); err != nil {
			return false, err
		}
		pause = min(2*pause, slowestPoll)
	}
}

// hasArrived counts a request that timed out, since the receiver may be holding it at a breakpoint. It doesn't count
// a hang-up: a receiver that crashes on the event looks the same as a forwarded port with nothing behind it yet.
func hasArrived(result *webhook.Result) bool {
	if result.Stage == webhook.StageTimeout {
		return !errors.Is(result.Cause, webhook.ErrNoConnection)
	}
	return result.StatusCode != 0 || errors.Is(result.Cause, webhook.ErrBadHeaders)
}

func hintFor(result *webhook.Result, eventID string) string {
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](result.Cause)
	switch {
	case isUntrusted:
		return "To accept its certificate, run listen with --skip-verify. Add --event " + eventID + " to send this event."
	case result.Stage == webhook.StageTLS:
		return "If the receiver doesn't speak HTTPS, forward to http:// instead."
	case result.Stage == webhook.StageDNS:
		return "Check the host's name in --forward-to."
	case result.Stage == webhook.StageResponse:
		return "The port may be forwarded to a receiver that isn't up yet, or may expect https://.\n" +
			"If this event crashes the receiver, fix that, or skip it: run listen with --cursor " + eventID
	}
	return "Start the receiver, or check the port in --forward-to."
}

func (s session) showResult(request webhook.Request, result *webhook.Result) error {
	latency := result.Latency.Milliseconds()
	record := fields{"eventId": request.ID, "eventType": request.Type, "latencyMs": latency}
	outcome := fmt.Sprint(result.StatusCode, " ", http.StatusText(result.StatusCode))
	if result.StatusCode == 0 {
		record["error"], outcome = result.Error, "failed: "+result.Error
	} else {
		record["statusCode"] = result.StatusCode
	}
	return s.Result(record, "%s  %s  %s  %s (%d ms)", result.At.Local().Format(time.TimeOnly), request.ID, request.Type, outcome, latency)
}

// parseTarget reads a URL as the server does, except that the scheme may be left out.
func parseTarget(text string) (*url.URL, error) {
	const expected = "--forward-to must look like localhost:3000/hook or https://host/hook"
	text = webhook.TrimURL(text)
	if !schemePattern.MatchString(text) {
		text = "http://" + text
	}
	target, err := webhook.ParseURL(text)
	if err != nil {
		return nil, usage.Errorf("%s: %w", expected, err)
	}
	// A bare port would otherwise be looked up as a host.
	if strings.Trim(target.Hostname(), "0123456789") == "" {
		return nil, usage.Errorf("%s: it has no host", expected)
	}
	return target, nil
}

// deriveSecret gives a secret that tells nothing of the key, and that a receiver can keep between runs.
func deriveSecret(key string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte("eventail listen"))
	return "whsec_" + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
