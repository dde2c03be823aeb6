package awsbackend

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/kms/types"
	"golang.org/x/sync/singleflight"

	"github.com/eventail-dev/eventail/shared/backend/awsbackend/layout"
	"github.com/eventail-dev/eventail/shared/lru"
	"github.com/eventail-dev/eventail/shared/port"
)

const (
	// dataKeyLifetime is how long a process goes on after it loses the use of
	// the KMS key. It also keeps a data key far below GCM's 2^32 messages.
	dataKeyLifetime = 15 * time.Minute
	maxCachedKeys   = 4096
	// sealingKey is the current key's name in the cache. Every other key is
	// named by its wrapped form, which is never empty.
	sealingKey = ""
)

// encryptionContext keeps KMS from unwrapping for us what was wrapped for
// another purpose. It is part of the stored format.
var encryptionContext = map[string]string{"eventail:purpose": "secrets"}

type dataKey struct {
	wrapped string
	cipher  cipher.AEAD
	expires time.Time
}

// dataKeys gets data keys from KMS, and caches them so that a delivery
// seldom costs a KMS request.
type dataKeys struct {
	client  *kms.Client
	keyID   string
	clock   port.Clock
	cache   lru.Cache[string, dataKey]
	fetches singleflight.Group
}

func newDataKeys(cfg aws.Config, keyID string, clock port.Clock) *dataKeys {
	return &dataKeys{client: kms.NewFromConfig(cfg), keyID: keyID, clock: clock, cache: lru.New[string, dataKey](maxCachedKeys)}
}

// current returns the key to seal with.
func (k *dataKeys) current(ctx context.Context) (dataKey, error) {
	return k.cached(ctx, sealingKey, func(ctx context.Context) (dataKey, error) {
		out, err := k.client.GenerateDataKey(ctx, &kms.GenerateDataKeyInput{
			KeyId: &k.keyID, KeySpec: types.DataKeySpecAes256, EncryptionContext: encryptionContext,
		})
		if err != nil {
			return dataKey{}, err
		}
		return k.newKey(string(out.CiphertextBlob), out.Plaintext)
	})
}

// unwrap returns a key that some process once sealed with.
func (k *dataKeys) unwrap(ctx context.Context, wrapped string) (dataKey, error) {
	return k.cached(ctx, wrapped, func(ctx context.Context) (dataKey, error) {
		out, err := k.client.Decrypt(ctx, &kms.DecryptInput{
			KeyId: &k.keyID, CiphertextBlob: []byte(wrapped), EncryptionContext: encryptionContext,
		})
		if err != nil {
			return dataKey{}, err
		}
		return k.newKey(wrapped, out.Plaintext)
	})
}

// cached has all who miss the same key share one fetch.
func (k *dataKeys) cached(ctx context.Context, name string, fetch func(context.Context) (dataKey, error)) (dataKey, error) {
	if k.keyID == "" {
		return dataKey{}, notSet(layout.KeyVariable)
	}
	if key, ok := k.cache.Get(name); ok && k.clock.Now().Before(key.expires) {
		return key, nil
	}
	fetched := k.fetches.DoChan(name, func() (any, error) {
		// The caller that began the fetch may leave while others still wait.
		key, err := fetch(context.WithoutCancel(ctx))
		if err == nil {
			k.cache.Add(name, key)
		}
		return key, err
	})
	select {
	case result := <-fetched:
		return result.Val.(dataKey), result.Err
	case <-ctx.Done():
		return dataKey{}, ctx.Err()
	}
}

func (k *dataKeys) newKey(wrapped string, plaintext []byte) (dataKey, error) {
	defer clear(plaintext)
	block, err := aes.NewCipher(plaintext)
	if err != nil {
		return dataKey{}, err
	}
	gcm, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return dataKey{}, err
	}
	return dataKey{wrapped: wrapped, cipher: gcm, expires: k.clock.Now().Add(dataKeyLifetime)}, nil
}
