// Package proxytest lets a test count, refuse or change the requests to a real server.
package proxytest

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"
)

// A Proxy stands in front of a server as a gateway does, and counts the requests that it has open.
type Proxy struct {
	URL string

	mutex          sync.Mutex
	inFlight, most int
}

// An Interceptor answers a request itself, or passes it on to the server.
type Interceptor func(w http.ResponseWriter, r *http.Request, server http.Handler)

// Start starts a proxy on loopback, which is stopped when the test ends. With a nil intercept it passes everything on.
func Start(tb testing.TB, serverURL string, intercept Interceptor) *Proxy {
	tb.Helper()

	target, err := url.Parse(serverURL)
	if err != nil {
		tb.Fatal(err)
	}

	server := &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:    &http.Transport{DisableKeepAlives: true},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}

	proxy := &Proxy{}

	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The answer is held until it is whole, or the client could send its next request before this one is counted out.
		answer := httptest.NewRecorder()

		proxy.count(1)
		if intercept == nil {
			server.ServeHTTP(answer, r)
		} else {
			intercept(answer, r, server)
		}
		proxy.count(-1)

		for name, values := range answer.Header() {
			w.Header()[name] = values
		}

		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w) // A client that has left is no failure of the proxy.
	}))
	tb.Cleanup(front.Close)

	proxy.URL = front.URL

	return proxy
}

func (p *Proxy) count(change int) {
	p.mutex.Lock()
	defer p.mutex.Unlock()

	p.inFlight += change
	p.most = max(p.most, p.inFlight)
}

// MostInFlight returns the most requests that were open at one time.
func (p *Proxy) MostInFlight() int {
	p.mutex.Lock()
	defer p.mutex.Unlock()

	return p.most
}
