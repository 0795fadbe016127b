package hostedtest

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
)

// The credentials that the mock of Amazon accepts. They are made up.
const (
	Region    = "eu-west-1"
	AccessKey = "AKIAWATCHBILLTEST"
	SecretKey = "not-a-real-secret-key"
)

// Amazon returns the URL of a mock of Amazon Managed Service for Prometheus. It follows the service's quotas, with the
// lower of the two limits on a range that they have had, and the steps of Signature Version 4.
// A client must be given the region and both keys, or the AWS SDK looks for them on the network.
func Amazon(tb testing.TB, server string) string {
	tb.Helper()

	return mock{prefix: "/workspaces/ws-shop", check: func(r *request) *refusal {
		r.form.Del("lookback_delta")

		switch {
		case !isSigned(r):
			return &refusal{http.StatusForbidden, "the signature does not match: " + r.Header.Get("Authorization")}
		case !r.isQuery() && !r.isLookup() && r.endpoint != "rules":
			return notServed
		case r.spansOver(32 * day):
			return &refusal{http.StatusBadRequest, "the query time range exceeds the limit (limit: 768h0m0s)"}
		}

		return nil
	}}.start(tb, server)
}

var authorization = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S*host\S*), Signature=(\w+)$`)

// isSigned computes the signature again, and shares no code with the SDK.
func isSigned(r *request) bool {
	parts := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	if parts == nil {
		return false
	}

	accessKey, scope, signedHeaders, signature := parts[1], parts[2], parts[3], parts[4]
	moment := r.Header.Get("X-Amz-Date")
	date, _, _ := strings.Cut(moment, "T")

	canonical := []string{r.Method, r.URL.EscapedPath(), strings.ReplaceAll(r.URL.Query().Encode(), "+", "%20")}

	header := r.Header.Clone()
	header.Set("Host", r.Host)

	for name := range strings.SplitSeq(signedHeaders, ";") {
		canonical = append(canonical, name+":"+strings.Join(header.Values(name), ","))
	}

	canonical = append(canonical, "", signedHeaders, fmt.Sprintf("%x", sha256.Sum256(r.body)))
	text := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", moment, scope, sha256.Sum256([]byte(strings.Join(canonical, "\n"))))

	key := []byte("AWS4" + SecretKey)

	for _, step := range []string{date, Region, "aps", "aws4_request", text} {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(step))
		key = mac.Sum(nil)
	}

	return accessKey == AccessKey && signature == fmt.Sprintf("%x", key)
}
