package webhook

import (
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"testing"
)

var originPattern = regexp.MustCompile(`^[^/]*//[^/?#]*`)

// FuzzURL sends to any URL over a fake network, where every name resolves to a public address and one of the fuzzer's.
func FuzzURL(f *testing.F) {
	for _, seed := range []string{
		hookURL, "https://93.184.216.34:8443/", "https://[::ffff:10.0.0.1]/", "https://0x7f.1/", "http://localhost./",
		"https://[fe80::1%25eth0]/", "https://a@b.com/", "https://１０。0。0。1/", "https://[2606:2800::1]/",
		" HTTPS://a.com:0443/b c/../%2e?d e#%\n", `https://a.com\@10.0.0.1/`, "https://local\u200bhost/",
	} {
		f.Add(seed, []byte{93, 184, 216, 35}, false)
		f.Add(seed, netip.MustParseAddr("::ffff:10.0.0.1").AsSlice(), true)
	}
	f.Fuzz(func(t *testing.T, rawURL string, resolved []byte, allowLoopback bool) {
		n := resolvingTo(publicAddress)
		if address, ok := netip.AddrFromSlice(resolved); ok {
			n.answer = append(n.answer, address.String())
		}
		guard := n.guard(allowLoopback)
		refusal := guard.Check(t.Context(), rawURL)
		send(t, guard, rawURL)

		for _, dialed := range n.dialed {
			target, err := url.Parse(originPattern.FindString(TrimURL(rawURL)))
			if err != nil {
				t.Fatalf("%q has no host (%v), and yet %s was dialled", rawURL, err, dialed)
			}
			isOnlyRefusedIfNew := strings.ContainsFunc(rawURL, func(c rune) bool { return c == '\\' || isInvisible(c) })
			if refusal != nil && !isOnlyRefusedIfNew {
				t.Fatalf("%q is refused (%v), and yet %s was dialled", rawURL, refusal, dialed)
			}
			address := netip.MustParseAddrPort(dialed).Addr().Unmap()
			isPublicHTTPS := address.IsGlobalUnicast() && !address.IsPrivate() && address.Zone() == "" && target.Scheme == "https"
			isAllowedLoopback := allowLoopback && address.IsLoopback()
			if target.User != nil || !isPublicHTTPS && !isAllowedLoopback {
				t.Fatalf("%q, resolving to %v, dialled %s", rawURL, n.answer, dialed)
			}
		}
	})
}
