package promapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// ErrLimit matches the error of a query that was too large for the server: too
// many samples, series or bytes, or too long to evaluate. A smaller one may succeed.
var ErrLimit = errors.New("the query hit a limit of the server")

// ErrAggregated matches Grafana Cloud's refusal to give the series of a metric that Adaptive Metrics aggregates.
var ErrAggregated = errors.New("the metric is aggregated")

// statusCloudflareTimeout is what Cloudflare answers in place of a 504.
const statusCloudflareTimeout = 524

// An Error is a request that failed: the server's fault or the network's, and not the input's.
type Error struct {
	Server  string
	Status  int // of HTTP; 0 if there was no answer
	Message string

	limit, temporary, aggregated bool
	// rejected is set if the query API itself found fault with the request.
	rejected bool
}

func (e *Error) Error() string {
	return e.Server + ": " + e.Message
}

// Is makes [ErrLimit] and [ErrAggregated] match.
func (e *Error) Is(target error) bool {
	return e.limit && target == ErrLimit || e.aggregated && target == ErrAggregated
}

// limitWords matches how Prometheus, Thanos, Mimir and VictoriaMetrics word a limit. None has a code for it.
var limitWords = regexp.MustCompile(`(?i)too many (samples|series|chunks|points)|exceed|\blimit\b|too large|-search\.max|timed out`)

// refusal explains an answer that is not a success.
func (c *Client) refusal(got answer) *Error {
	var body struct{ ErrorType, Error string }

	if json.Unmarshal(got.body, &body) != nil && !strings.Contains(got.Header.Get("Content-Type"), "html") {
		body.Error = string(got.body)
	}

	status, detail := got.StatusCode, strings.TrimSpace(body.Error)

	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		detail = "check the credentials and any tenant header" // The body may repeat them.
	case status == http.StatusNotFound:
		detail = "the URL must be what comes before /api, with any path prefix"
	case status/100 == 3:
		detail = "it redirects elsewhere, perhaps to a login page"

		if to, err := got.Location(); err == nil && dropsTLS(got.Request.URL, to) {
			detail = "it redirects from https to http, which would show the credentials; check the URL's path, and the proxy's settings"
		}
	}

	failure := c.failure(got, strings.TrimSuffix("the server answered "+got.Status+": "+detail, ": "))
	failure.rejected = slices.Contains(
		[]int{http.StatusOK, http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusNotImplemented}, status)

	switch status {
	case http.StatusTooManyRequests, http.StatusBadGateway:
		failure.temporary = true
	case http.StatusServiceUnavailable:
		failure.limit = body.ErrorType == "timeout"
		failure.temporary = !failure.limit
	case http.StatusRequestEntityTooLarge, http.StatusRequestURITooLong, http.StatusGatewayTimeout, statusCloudflareTimeout:
		failure.limit = true
	case http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusInternalServerError:
		failure.aggregated = strings.Contains(detail, "query aggregated metric")
		failure.limit = limitWords.MatchString(detail) && !failure.aggregated && !strings.Contains(detail, "parse error")
	}

	return failure
}

func (c *Client) failure(got answer, message string) *Error {
	failure := &Error{Server: c.name, Message: c.printable(got, message)}
	if got.Response != nil {
		failure.Status = got.StatusCode
	}

	return failure
}

// printable makes a server's text one short line with no credential in it.
func (c *Client) printable(got answer, text string) string {
	const (
		shortestSecret = 4 // Hiding a tenant called "1" would garble every number.
		longest        = 400
	)

	secrets := c.secrets(got)
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })

	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			text = strings.ReplaceAll(text, secret, "<secret>")
		}
	}

	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r <= ' ' }), " ")
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "…"
	}

	return text
}

// secrets lists what a server could echo. The request as it was sent has the
// credentials that came from files and from OAuth 2.0 too.
func (c *Client) secrets(got answer) []string {
	var secrets []string

	address := c.api.URL("", nil)
	password, _ := address.User.Password()
	secrets = append(secrets, address.User.Username(), password)

	for _, values := range address.Query() {
		secrets = append(secrets, values...)
	}

	if keys := c.config.SigV4; keys != nil {
		secrets = append(secrets, keys.AccessKey, string(keys.SecretKey), keys.ExternalID)
	}

	sent := &http.Request{Header: c.config.Header}
	if got.Response != nil && got.Request != nil {
		sent = got.Request
	}

	for name, values := range sent.Header {
		if slices.Contains([]string{"User-Agent", "Content-Type", "Accept-Encoding"}, name) {
			continue
		}

		for _, value := range values {
			_, token, _ := strings.Cut(value, " ")
			secrets = append(secrets, value, token)
		}
	}

	_, password, _ = sent.BasicAuth()

	return append(secrets, password)
}

// DisplayURL returns a URL without the parts that can hold a credential.
func DisplayURL(address *url.URL) string {
	return (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: strings.TrimRight(address.Path, "/")}).String()
}
