// Package promapi reads the HTTP query API that Prometheus, Thanos, Mimir and
// VictoriaMetrics share.
//
// The server is somebody's production server. A Client only reads, keeps at most
// [MaxInFlight] requests in flight, and waits when it is told that the server is
// busy. No error, warning or name that it returns holds a credential.
package promapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/prometheus/client_golang/api"
	"github.com/prometheus/common/config"
	"github.com/prometheus/common/model"
	"github.com/prometheus/sigv4"
)

// MaxInFlight is the most requests that one Client has open at a time.
const MaxInFlight = 4

const (
	// defaultTimeout is a little over Prometheus's own limit on a query, so that the server can say why it gave up.
	defaultTimeout = 2*time.Minute + 15*time.Second
	// patience is how long smaller and smaller requests may fail, with no success between them, before the server is given up.
	patience = 10 * time.Minute

	defaultBackoff = 250 * time.Millisecond
	maxAttempts    = 8
	maxWait        = time.Minute

	// maxGetBytes keeps a URL within what proxies accept. Longer queries are posted.
	maxGetBytes = 4000
)

// Config says how to reach a server. Only URL is required.
type Config struct {
	// URL is what comes before /api/v1. It may hold a user and a password.
	URL string

	// HTTP is authentication and TLS, as in promtool's configuration file.
	HTTP *config.HTTPClientConfig

	// SigV4 signs each request for Amazon. Without keys of its own, it takes them from where the AWS SDK looks.
	SigV4 *sigv4.SigV4Config

	// Header is sent with every request.
	Header http.Header

	// Timeout limits each request; a little over 2 minutes if 0.
	Timeout time.Duration

	// Backoff is the first wait after a 429 or a 503, and doubles with each; 250 ms if 0.
	Backoff time.Duration
}

// A Client reads one server. It is safe for concurrent use.
type Client struct {
	config Config
	name   string
	http   *http.Client
	api    api.Client
	slots  chan struct{}

	// failingSince is when the first request was sent that has hit a limit since the last success.
	failingSince atomic.Pointer[time.Time]

	dialect dialect
}

// New checks the configuration. It sends nothing to the server.
func New(c Config) (*Client, error) {
	address, err := url.Parse(c.URL)
	if err != nil || !isServerAddress(address) {
		// The text is not repeated, since it may hold a password.
		return nil, errors.New("the server's address is not a URL like http://127.0.0.1:9090; " +
			"special characters in a password must be percent-encoded")
	}

	settings := cmp.Or(c.HTTP, &config.DefaultHTTPClientConfig)

	httpClient, err := config.NewClientFromConfig(*settings, "watchbill", config.WithUserAgent("watchbill"))
	if err != nil {
		return nil, fmt.Errorf("configure the HTTP client: %w", err)
	}
	if httpClient.CheckRedirect == nil {
		httpClient.CheckRedirect = stayOnHost
	}

	// The signer hides the transport's idle connections, so it gets a copy of the client.
	sender := *httpClient

	if c.SigV4 != nil {
		if address.User != nil || c.Header.Get("Authorization") != "" || hasCredentials(settings) {
			return nil, errors.New("sigv4 cannot be used with a password, a token or OAuth 2.0; remove one of them")
		}

		if sender.Transport, err = sigv4.NewSigV4RoundTripper(c.SigV4, sender.Transport); err != nil {
			return nil, fmt.Errorf("sigv4: %w", err)
		}
	}

	client, err := api.NewClient(api.Config{Address: c.URL, Client: &sender})
	if err != nil {
		return nil, err
	}

	c.Timeout, c.Backoff = cmp.Or(c.Timeout, defaultTimeout), cmp.Or(c.Backoff, defaultBackoff)

	return &Client{config: c, name: DisplayURL(address), http: httpClient, api: client, slots: make(chan struct{}, MaxInFlight)}, nil
}

func hasCredentials(c *config.HTTPClientConfig) bool {
	return c.BasicAuth != nil || c.Authorization != nil || c.OAuth2 != nil
}

// isServerAddress also refuses an @ after the host, which is the end of a password that was not encoded.
func isServerAddress(address *url.URL) bool {
	return address.Host != "" && (address.Scheme == "http" || address.Scheme == "https") &&
		!strings.Contains(address.Path+address.Fragment, "@")
}

// stayOnHost follows no redirect to another host, which would be sent the headers, and none from https to http, which would show them.
func stayOnHost(next *http.Request, earlier []*http.Request) error {
	const maxRedirects = 10

	last := earlier[len(earlier)-1].URL
	if next.URL.Host != last.Host || dropsTLS(last, next.URL) || len(earlier) >= maxRedirects {
		return http.ErrUseLastResponse
	}

	return nil
}

func dropsTLS(from, to *url.URL) bool { return from.Scheme == "https" && to.Scheme != "https" }

// Name returns the server's URL without its user, password and parameters.
func (c *Client) Name() string {
	return c.name
}

// Close releases idle connections. The Client can still be used.
func (c *Client) Close() {
	c.http.CloseIdleConnections()
}

// Get returns the body of a path under the server's URL, whatever its format.
// It serves other APIs that take the same credentials, such as Grafana's.
func (c *Client) Get(ctx context.Context, path string, parameters url.Values) ([]byte, error) {
	answer, err := c.fetch(ctx, path, parameters)

	return answer.body, err
}

// An answer is a response that was read to its end.
type answer struct {
	*http.Response

	body []byte
}

// fetch sends a request until the server is not too busy for it. It keeps its
// slot while it waits, so that a busy server gets fewer requests.
func (c *Client) fetch(ctx context.Context, path string, parameters url.Values) (answer, error) {
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return answer{}, ctx.Err()
	}

	pace := &pace{BackOff: &backoff.ExponentialBackOff{
		InitialInterval: c.config.Backoff, Multiplier: 2, RandomizationFactor: 0.125, MaxInterval: maxWait,
	}}

	sent := time.Now()

	got, err := backoff.Retry(ctx, func() (answer, error) {
		got, failure := c.send(ctx, path, parameters)
		if failure == nil {
			return got, nil
		}
		if !failure.temporary {
			return got, backoff.Permanent(failure)
		}

		pace.asked = got.retryAfter()

		return got, failure
	}, backoff.WithBackOff(pace), backoff.WithMaxTries(maxAttempts), backoff.WithMaxElapsedTime(0))

	switch failure, failed := errors.AsType[*Error](err); {
	case ctx.Err() != nil:
		return got, ctx.Err()
	case !failed:
		c.failingSince.Store(nil)
	case failure.temporary:
		failure.Message += fmt.Sprintf(" (tried %d times)", maxAttempts)
	case failure.limit:
		c.giveUpIfStuck(failure, sent)
	}

	return got, err
}

// giveUpIfStuck makes a failure final if asking for less has not helped. A server that is down looks like one that is slow.
func (c *Client) giveUpIfStuck(failure *Error, sent time.Time) {
	c.failingSince.CompareAndSwap(nil, &sent)

	if since := c.failingSince.Load(); since != nil && time.Since(*since) >= patience {
		failure.limit = false
		failure.Message += fmt.Sprintf(" (smaller requests have failed too, for %s)", model.Duration(patience))
	}
}

// A pace is a backoff, or the wait that the server asked for if that is longer.
// A [backoff.RetryAfterError] would start the backoff again, so "Retry-After: 0" would mean no wait at all.
type pace struct {
	backoff.BackOff

	asked time.Duration
}

func (p *pace) NextBackOff() time.Duration {
	return min(max(p.BackOff.NextBackOff(), p.asked), maxWait)
}

// retryAfter returns the wait that the Retry-After header asks for, or 0.
func (a answer) retryAfter() time.Duration {
	if a.Response == nil {
		return 0
	}

	asked := a.Header.Get("Retry-After")
	if at, err := http.ParseTime(asked); err == nil {
		return time.Until(at)
	}

	seconds, _ := strconv.Atoi(asked)

	return time.Duration(seconds) * time.Second
}

func (c *Client) send(ctx context.Context, path string, parameters url.Values) (answer, *Error) {
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()

	request, err := c.request(ctx, path, parameters)
	if err != nil {
		return answer{}, c.failure(answer{}, err.Error())
	}

	response, body, err := c.api.Do(ctx, request) //nolint:bodyclose // Do has closed it.
	got := answer{Response: response, body: body}

	switch {
	case err == nil && response.StatusCode/100 == 2:
		return got, nil
	case err == nil:
		return got, c.refusal(got)
	case ctx.Err() != nil:
		failure := c.failure(got, fmt.Sprintf("no answer within %s", model.Duration(c.config.Timeout)))
		failure.limit = true

		return got, failure
	case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF):
		failure := c.failure(got, "the answer was cut short")
		failure.temporary = true

		return got, failure
	}

	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // The wrapper repeats the whole URL.
	}

	return got, c.failure(got, err.Error())
}

func (c *Client) request(ctx context.Context, path string, parameters url.Values) (*http.Request, error) {
	address := c.api.URL(path, nil)
	form := parameters.Encode()
	method, body := http.MethodPost, io.Reader(strings.NewReader(form))

	if len(form) <= maxGetBytes {
		address.RawQuery = strings.Trim(address.RawQuery+"&"+form, "&")
		method, body = http.MethodGet, nil
	}

	request, err := http.NewRequestWithContext(ctx, method, address.String(), body)
	if err != nil {
		return nil, errors.Unwrap(err)
	}

	maps.Copy(request.Header, c.config.Header)
	request.Host = cmp.Or(c.config.Header.Get("Host"), request.Host)

	if method == http.MethodPost {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}

	return request, nil
}
