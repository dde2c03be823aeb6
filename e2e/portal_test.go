package e2e_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/eventail-dev/eventail/e2e/harness"
)

const portalSettings = "/v1/portal/settings"

// policyOf returns the value of each directive in a page's Content-Security-Policy.
func policyOf(t *testing.T, client *harness.Client, path string) map[string]string {
	t.Helper()
	policy := map[string]string{}
	for directive := range strings.SplitSeq(client.Get(t, path).Want(200).Header.Get("Content-Security-Policy"), ";") {
		name, value, _ := strings.Cut(strings.TrimSpace(directive), " ")
		policy[name] = value
	}
	return policy
}

func TestAPortalURLOpensThePortalThroughAProxysPrefix(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t)
	target, err := url.Parse(server.URL())
	if err != nil {
		t.Fatal(err)
	}
	const prefix = "/hooks/v2"
	proxy := httptest.NewServer(http.StripPrefix(prefix, &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.SetXForwarded()
		r.Out.Header.Set("X-Forwarded-Prefix", prefix)
	}}))
	defer proxy.Close()
	// fetch follows redirects, and also returns where they led.
	fetch := func(method, address string, status int) (body []byte, reached string) {
		t.Helper()
		request, err := http.NewRequestWithContext(t.Context(), method, address, nil)
		if err != nil {
			t.Fatal(err)
		}
		request.Header.Set("Authorization", "Bearer "+harness.AdminKey)
		response, err := proxy.Client().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
		if err != nil || response.StatusCode != status {
			t.Fatalf("%s %s: got %d %s (%v), want %d", method, address, response.StatusCode, body, err, status)
		}
		return body, response.Request.URL.String()
	}

	var token accessToken
	minted, _ := fetch(http.MethodPost, proxy.URL+prefix+"/v1/access-tokens", 201)
	if err := harness.Decode(minted, &token); err != nil {
		t.Fatal(err)
	}
	portal := proxy.URL + prefix + "/portal/"
	wantEqual(t, "portalUrl", token.PortalURL, portal+"#token="+token.Token)
	_, reached := fetch(http.MethodGet, strings.TrimSuffix(portal, "/"), 200)
	wantEqual(t, "where /portal leads", reached, portal)

	page, _ := fetch(http.MethodGet, token.PortalURL, 200)
	files := regexp.MustCompile(`(?:src|href)="([^"#]+)"`).FindAllSubmatch(page, -1)
	if len(files) == 0 {
		t.Fatalf("the page loads no file: %s", page)
	}
	for _, file := range files {
		address, err := url.Parse(portal)
		if err == nil {
			address, err = address.Parse(string(file[1]))
		}
		if err != nil {
			t.Fatal(err)
		}
		if address.Scheme != "data" {
			fetch(http.MethodGet, address.String(), 200)
		}
	}
}

func TestAPortalURLFollowsWhatProxiesSay(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	for _, test := range []struct{ proto, host, prefix, want string }{
		{"https", "events.example.com", "", "https://events.example.com"},
		{"http", "events.example.com:8080", "hooks/", "http://events.example.com:8080/hooks"},
		{"https, http", "example.com, inner.example", "/a/b", "https://example.com/a/b"},
		{"https", "example.com", "/web%20hooks", "https://example.com/web%20hooks"},
		{"https", "example.com", "/100%", "https://example.com/100%25"},
		{"https", "example.com", "/a?b#c", "https://example.com/a%3Fb%23c"},
	} {
		proxied := admin.WithHeader("X-Forwarded-Proto", test.proto).WithHeader("X-Forwarded-Host", test.host).WithHeader("X-Forwarded-Prefix", test.prefix)
		_, token := mintAccess(t, proxied, nil)
		wantEqual(t, "portalUrl", token.PortalURL, test.want+"/portal/#token="+token.Token)
	}
}

func TestOnlyThePortalIsFramedAndOnlyWhereTheSettingsSay(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	first, browser := server.Client(harness.AdminKey), server.Client("")
	wantEqual(t, "who frames the portal at first", policyOf(t, browser, "/portal/")["frame-ancestors"], "'none'")

	unset := first.WithHeader("If-Match", etagOf(t, first.Get(t, portalSettings)))
	settings := object{
		"name": "Shop", "color": "#0b5fff", "logoUrl": "https://cdn.example.com/logo.svg", "baseUrl": "https://example.com/events/",
		"frameOrigins": []string{"https://App.example.com:443/", "http://localhost:3000"},
	}
	saved := etagOf(t, unset.Put(t, portalSettings, settings).Want(200))
	unset.Put(t, portalSettings, object{}).WantError(412)
	wantEqual(t, "the ETag", etagOf(t, first.Get(t, portalSettings)), saved)

	// Another process may answer, which learns of the settings within seconds.
	harness.Eventually(t, "the portal to be framed", func() bool {
		return policyOf(t, browser, "/portal/")["frame-ancestors"] == "https://app.example.com http://localhost:3000"
	})
	wantEqual(t, "its images", policyOf(t, browser, "/portal/")["img-src"], "'self' data: https://cdn.example.com")
	wantEqual(t, "its X-Frame-Options", browser.Get(t, "/portal/").Header.Get("X-Frame-Options"), "")
	for _, path := range []string{"/dashboard/", "/dashboard/index.html", "/docs"} {
		wantEqual(t, "who frames "+path, policyOf(t, browser, path)["frame-ancestors"], "'none'")
	}
	browser.Get(t, "/portal/index.html").WantError(404)

	holder, token := mintAccess(t, putTenant(t, first).WithHeader("X-Forwarded-Host", "inner.example"), nil)
	wantEqual(t, "portalUrl", token.PortalURL, "https://example.com/events/portal/#token="+token.Token)
	var shown object
	holder.Get(t, "/v1/portal").Want(200).Into(&shown)
	for _, field := range []string{"name", "color", "logoUrl"} {
		wantEqual(t, "the portal's "+field, shown[field], settings[field])
	}

	first.Put(t, portalSettings, object{}).Want(200)
	harness.Eventually(t, "the portal to be unframeable", func() bool { return policyOf(t, browser, "/portal/")["frame-ancestors"] == "'none'" })
}

func TestSettingsThatWouldLoosenThePortalsPolicyAreRefused(t *testing.T) {
	t.Parallel()
	first := platform(t)
	for _, origin := range []string{"", "*", "https:", "https://*.example.com", "example.com", "https://example.com/app", "https://a.example https://b.example", "https://a.example;script-src"} {
		first.Put(t, portalSettings, object{"frameOrigins": []string{origin}}).WantError(400, "frameOrigins")
	}
	for field, value := range (object{"logoUrl": "http://example.com/logo.svg", "color": "red", "baseUrl": "example.com", "name": "two\nlines"}) {
		first.Put(t, portalSettings, object{field: value}).WantError(400, field)
	}
}

func TestThePortalIsToldWhatItsTokenAllows(t *testing.T) {
	t.Parallel()
	acme := putTenant(t, platform(t))
	acme.PutPrincipal(t, "reader", harness.Allow("events:read"))
	acme.PutPrincipal(t, "subscriber", harness.Allow("subscriptions:manage"))
	for body, want := range map[string][]any{
		`{}`:                           {true, true, true},
		`{"readOnly":true}`:            {true, true, false},
		`{"principalId":"reader"}`:     {true, false, false},
		`{"principalId":"subscriber"}`: {false, true, true},
	} {
		holder, _ := mintAccess(t, acme.Client, body)
		var shown object
		holder.Get(t, "/v1/portal").Want(200).Into(&shown)
		wantEqual(t, "what "+body+" allows", []any{shown["readsEvents"], shown["readsSubscriptions"], shown["managesSubscriptions"]}, want)
	}
}
