package subscription

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/idempotency"
	"github.com/eventail-dev/eventail/shared/problem"
	"github.com/eventail-dev/eventail/shared/webhook"
)

const (
	// MaxOverlap is the longest that a replaced secret may go on signing.
	MaxOverlap = 30 * 24 * time.Hour
	// maxEarlierSecrets is how many repeats of a rotation the old secret outlasts.
	maxEarlierSecrets = 10
)

// ErrFeedOnly refuses what only a subscription with an endpoint can do.
var ErrFeedOnly = problem.New(problem.CodeConflict, "feed_only", "the subscription has no url: it is for the feed only")

// A Rotation replaces a subscription's secret, from the next attempt.
type Rotation struct {
	Secret string
	// Overlap is how long the old secret also signs.
	Overlap time.Duration
}

// RotateSecret rotates the secret of a subscription that the caller can change.
func (s *Store) RotateSecret(ctx context.Context, caller *access.Caller, id string, rotation Rotation, condition etag.Condition, key idempotency.Key) (Saved, error) {
	before, err := s.GetToChange(ctx, caller, id)
	if err != nil {
		return Saved{}, condition.Gone("subscription", err)
	}
	if err := webhook.CheckSecret(rotation.Secret); err != nil {
		return Saved{}, err
	}
	return s.Once(ctx, caller.Org, key, func(remember idempotency.Remember[Saved]) (Saved, error) {
		sealed, err := s.seal(ctx, sealLabel(caller.Org, id), rotation.Secret)
		if err != nil {
			return Saved{}, err
		}
		rotate := func(sub *Subscription, _ uint64) error { return sub.rotate(sealed, rotation.Overlap, s.now()) }
		// A secret that has leaked must be replaceable, whoever has taken the bytes. Without an overlap, no more are kept than before.
		anySize := rotation.Overlap == 0
		after, err := s.write(ctx, change{to: before, condition: condition, apply: rotate, anySize: anySize, remember: remember})
		return saved(after, nil), err
	})
}

func (s *Subscription) rotate(sealed []byte, overlap time.Duration, now time.Time) error {
	if s.URL == "" {
		return ErrFeedOnly
	}
	earlier := s.replacedSecrets(now)
	s.OldSecret, s.EarlierSecrets = nil, nil
	if overlap > 0 {
		s.OldSecret, s.EarlierSecrets = s.Secret, earlier[:min(len(earlier), maxEarlierSecrets)]
	}
	s.Secret, s.OverlapUntil = sealed, now.Add(overlap)
	s.touch(now)
	return nil
}

// replacedSecrets returns the secrets of the overlap, newest first, or none if that is over.
func (s *Subscription) replacedSecrets(now time.Time) [][]byte {
	if s.OldSecret == nil || !now.Before(s.OverlapUntil) {
		return nil
	}
	return slices.Concat([][]byte{s.OldSecret}, s.EarlierSecrets)
}

// signingSecrets returns the secret and, during an overlap, the last one before it that differs.
//
// A rotation that is repeated without an idempotency key replaces the new secret with
// itself, and must not end the old one. That is told here, because on AWS only the sender may open secrets.
func (s *Store) signingSecrets(ctx context.Context, sub Owned) (secrets []string, err error) {
	for _, sealed := range slices.Concat([][]byte{sub.Secret}, sub.replacedSecrets(s.clock.Now())) {
		secret, err := s.sealer.Open(ctx, sealLabel(sub.By.Org, sub.ID), sealed)
		if err != nil {
			return nil, fmt.Errorf("open secret: %w", err)
		}
		if !slices.Contains(secrets, string(secret)) {
			secrets = append(secrets, string(secret))
		}
		if len(secrets) == 2 {
			break
		}
	}
	return secrets, nil
}

// Credentials are what a subscription keeps sealed, opened for sending.
type Credentials struct {
	// Secrets are those that sign, newest first.
	Secrets []string
	Headers map[string]string
}

// Credentials opens a subscription's secrets and headers.
func (s *Store) Credentials(ctx context.Context, sub Owned) (Credentials, error) {
	secrets, err := s.signingSecrets(ctx, sub)
	opened := Credentials{Secrets: secrets}
	if err != nil || sub.Headers == nil {
		return opened, err
	}
	headers, err := s.sealer.Open(ctx, headersLabel(sub.By.Org, sub.ID), sub.Headers)
	if err != nil {
		return opened, fmt.Errorf("open headers: %w", err)
	}
	err = json.Unmarshal(headers, &opened.Headers)
	return opened, err
}

func (s *Store) sealSettings(ctx context.Context, org, id string, settings *Settings) (secrets sealed, err error) {
	secrets.secret, err = s.seal(ctx, sealLabel(org, id), settings.Secret.Value)
	if err != nil || len(settings.Headers.Value) == 0 {
		return secrets, err
	}
	headers, err := json.Marshal(settings.Headers.Value)
	if err == nil {
		secrets.headers, err = s.seal(ctx, headersLabel(org, id), string(headers))
	}
	return secrets, err
}

func (s *Store) seal(ctx context.Context, label, text string) ([]byte, error) {
	if text == "" {
		return nil, nil
	}
	sealed, err := s.sealer.Seal(ctx, label, []byte(text))
	if err != nil {
		return nil, fmt.Errorf("seal secret: %w", err)
	}
	return sealed, nil
}

func sealLabel(org, id string) string { return "subscription/" + org + "/" + id }

func headersLabel(org, id string) string { return sealLabel(org, id) + "/headers" }
