package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/internal/input"
	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/setting"
)

// ErrFetch marks a URL that gave no dump, as opposed to a dump that is wrong.
var ErrFetch = errors.New("cannot fetch")

func isURL(source string) bool {
	return strings.HasPrefix(source, "http://") || strings.HasPrefix(source, "https://")
}

// nameOf names a URL without its credentials. Its parameters can hold one too, so URLs that differ only in those are numbered.
func (r *reader) nameOf(address *url.URL) string {
	name := promapi.DisplayURL(address)
	if slices.ContainsFunc(r.sources, func(earlier Source) bool { return earlier.Name == name }) {
		return fmt.Sprintf("%s (%d)", name, len(r.sources)+1)
	}

	return name
}

// withoutReferer follows a redirect without naming the URL before, whose parameters can hold a credential.
func withoutReferer(next *http.Request, earlier []*http.Request) error {
	const maxRedirects = 10

	if len(earlier) >= maxRedirects {
		return http.ErrUseLastResponse
	}

	next.Header.Del("Referer")

	return nil
}

// fetch scrapes a URL once, within the limits of time and size.
func (r *reader) fetch(ctx context.Context, source string) error {
	address, err := url.Parse(source)
	if err != nil {
		return fmt.Errorf("not a URL: %w", errors.Unwrap(err)) // The wrapper would repeat a password.
	}
	name := r.nameOf(address)

	ctx, cancel := context.WithTimeoutCause(ctx, r.Timeout,
		setting.Errorf("%w all of it within %s; raise {timeout}", ErrFetch, model.Duration(r.Timeout)))
	defer cancel()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source, nil)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	request.Header.Set("Accept", protobufType+";proto=io.prometheus.client.MetricFamily;encoding=delimited;escaping=allow-utf-8,"+
		"application/openmetrics-text;version=1.0.0;escaping=allow-utf-8;q=0.9,"+
		"text/plain;version=1.0.0;escaping=allow-utf-8;q=0.8,text/plain;version=0.0.4;q=0.5,*/*;q=0.1")

	response, err := (&http.Client{CheckRedirect: withoutReferer}).Do(request)
	if errors.Is(err, ErrFetch) {
		return fmt.Errorf("%s: %w", name, context.Cause(ctx))
	}
	if err != nil {
		return fmt.Errorf("%w %s: %w", ErrFetch, name, errors.Unwrap(err))
	}
	defer response.Body.Close()

	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%w %s: the server answered %s", ErrFetch, name, response.Status)
	}

	body, err := input.Unpack(response.Body)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}

	read := readDump
	if strings.HasPrefix(response.Header.Get("Content-Type"), protobufType) {
		read = r.readProtobuf
	}

	err = r.addDump(ctx, Source{Name: name, Kind: kindURL}, http.MaxBytesReader(nil, io.NopCloser(body), r.MaxBytes), read)
	if tooLarge := new(*http.MaxBytesError); errors.As(err, tooLarge) {
		return setting.Errorf("%w %s: it is larger than %s; raise {max size}", ErrFetch, name, humanize.IBytes(uint64(r.MaxBytes)))
	}

	return err
}
