package eventlog

import "context"

// Newest returns the position of the newest commit that anyone can have seen.
// The change stream may show a commit just before the head does.
func (l *Log) Newest(ctx context.Context, org string) (uint64, error) {
	head, _, err := l.readLink(ctx, headKey(org))
	if err != nil || !l.shared {
		return head.Position, err
	}
	next, err := l.probe(ctx, org, head.Position+1)
	if next != nil {
		return next.Position, nil
	}
	return head.Position, err
}

// ConfirmedNewest is Newest for a caller that won't look again. At the price of a
// write, it also waits for a commit that is on the change stream and can't be read yet.
func (l *Log) ConfirmedNewest(ctx context.Context, org string) (uint64, error) {
	head, _, err := l.readLink(ctx, headKey(org))
	if err != nil || !l.shared {
		return head.Position, err
	}
	head, err = l.confirmedHead(ctx, headKey(org), head.Position+1) // only one commit can be in progress
	return head.Position, err
}
