package webhook

import (
	"bufio"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/eventail-dev/eventail/shared/problem"
)

// requested returns the Host header and the request target that reach a receiver.
func requested(t *testing.T, url string) string {
	t.Helper()
	seen := make(chan string, 1)
	n := &fakeNetwork{connect: func() net.Conn {
		client, server := net.Pipe()
		go func() {
			defer server.Close()
			if request, err := http.ReadRequest(bufio.NewReader(server)); err == nil {
				seen <- request.Host + request.RequestURI
				says("HTTP/1.1 204 No Content\r\n\r\n")(server)
			}
		}()
		return client
	}}
	if result := send(t, n.guard(true), url); !result.OK() {
		return result.Error
	}
	return <-seen
}

func TestPastedURLsAreSentAsABrowserWould(t *testing.T) {
	// Each value is what Node's URL gives as host, pathname and search.
	for url, want := range map[string]string{
		" http://localhost/hook\r\n":                       "localhost/hook",
		"http://localhost/hook ":                           "localhost/hook",
		"http://localhost/hook?team=a b":                   "localhost/hook?team=a%20b",
		"http://localhost/a b/\"c\"/<d>/{e}/`f`":           "localhost/a%20b/%22c%22/%3Cd%3E/%7Be%7D/%60f%60",
		"http://localhost/?q=\"x\"&r=<y>&s={z}|^`\\":       "localhost/?q=%22x%22&r=%3Cy%3E&s={z}|^`\\",
		"http://localhost/café/日本?q=é🎉":                    "localhost/caf%C3%A9/%E6%97%A5%E6%9C%AC?q=%C3%A9%F0%9F%8E%89",
		"http://localhost/a%2Fb c(1)?x=%2f":                "localhost/a%2Fb%20c(1)?x=%2f",
		"http://localhost/hook?off=50%&b=%zz":              "localhost/hook?off=50%&b=%zz",
		"http://localhost/hook#a b%?c":                     "localhost/hook",
		"HTTP://LOCALHOST:80/Hook":                         "localhost/Hook",
		"http://localhost:08443":                           "localhost:8443/",
		"http://localhost:?a":                              "localhost/?a",
		"http://localhost/?":                               "localhost/?",
		"http://BÜCHER.localhost/":                         "xn--bcher-kva.localhost/",
		"http://b%C3%BCcher.localhost/":                    "xn--bcher-kva.localhost/",
		"http://my_app.faß.localhost/":                     "my_app.xn--fa-hia.localhost/",
		"http://ａpp。localhost/":                            "app.localhost/",
		"http://app.localhost./":                           "app.localhost./",
		"http://127.0.0.1./":                               "127.0.0.1/",
		"http://[0:0::1]:80/":                              "[::1]/",
		"http://localhost/a/./b/../c/%2E%2e/d/..":          "localhost/a/",
		"http://localhost/../..//a//.b/":                   "localhost//a//.b/",
		"http://localhost/a\u200cb?c\u00a0d":               "localhost/a%E2%80%8Cb?c%C2%A0d",
		"http://localhost/a;b=c,d:e@f[g]+h!$&'*~?i=/?[]+j": "localhost/a;b=c,d:e@f[g]+h!$&'*~?i=/?[]+j",
	} {
		if err := resolvingTo().guard(true).Check(t.Context(), url); err != nil {
			t.Errorf("%q is refused: %v", url, err)
		}
		if got := requested(t, url); got != want {
			t.Errorf("%q requested %q, want %q", url, got, want)
		}
	}
}

func TestWhereWeDifferFromABrowser(t *testing.T) {
	for url, want := range map[string]string{
		// Receivers already get these, and a signature in a URL may cover the spelling.
		"http://localhost/?name='a'": "localhost/?name='a'",
		`http://localhost/a|b^c\d`:   "localhost/a%7Cb%5Ec%5Cd",
		"http://localhost/a\u200bb":  "localhost/a%E2%80%8Bb",
		// Nobody means these.
		"\ufeffhttp://localhost/hook\u200b\u00a0": "localhost/hook",
	} {
		if got := requested(t, url); got != want {
			t.Errorf("%q requested %q, want %q", url, got, want)
		}
	}
}

func TestARefusedURLNamesItsFault(t *testing.T) {
	for url, want := range map[string]string{
		"  ":                                  "must begin with a scheme",
		"example.com/hook":                    "must begin with a scheme",
		"https:/example.com":                  "must begin with a scheme",
		"https:///example.com":                "must begin with a scheme",
		"<https://example.com>":               "scheme must be HTTPS",
		"https://example.com/a\r\nX-Other: b": "line break",
		"https://example.com/100%":            "write %25",
		`https://example.com\hook`:            "backslash",
		`https://example.com/a\b`:             "backslash",
		"https://example.com/ho\u200bok":      "U+200B",
		"https://example.com/?a=\u202eb":      "U+202E",
		"https://example.com /hook":           "space in its host",
		"https://example.com,other.com/":      "','",
		"https://exa\uff0fmple.com/":          "'/'",
		"https://\u0301example.com/":          "international domain name",
		"https://example.com:https/":          "port must be",
		"https://example.com:65536/":          "port must be",
		"https://0x5db8d822/":                 "four decimal numbers",
		"https://2606:2800::1/":               "IPv6 in brackets",
		"https://me:hunter2%@example.com/":    "credentials",
		"https://example.com/\xff":            "UTF-8",
		hookURL + strings.Repeat("a", 2048):   "2,048 bytes",
	} {
		err := resolvingTo(publicAddress).guard(false).Check(t.Context(), url)
		if !problem.Is(err, problem.CodeInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.50q: got %v, want a refusal with %q", url, err, want)
		}
	}
}

func TestGuardSeesThroughPastedSpellings(t *testing.T) {
	for _, url := range []string{
		" https://10.0.0.1/ ", "HTTPS://LOCALHOST:443/", "https://local\u200bhost/", "https://local\u00adhost/", "https://my_app.ｌｏｃａｌｈｏｓｔ/",
		"https://my_db.ｉｎｔｅｒｎａｌ/", "https://10.0.0.1#@example.com/", "https://10.0.0.1?@example.com/", `https://10.0.0.1\@example.com/`,
		`https://example.com\.internal/`, "https://%31%30.0.0.1/", "https://10.0.0.1\t.example.com/", "https://①⓪.0.0.1/", "https://10.0.0.1。/",
		"https://example.com＠10.0.0.1/", "https://［::1］/", "https://[0:0:0:0:0:FFFF:A00:1]/", "https://[2606:2800::1%25eth0]/",
	} {
		wantRefused(t, resolvingTo(publicAddress), false, url)
	}
}
