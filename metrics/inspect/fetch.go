package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/common/model"
)

// ErrFetch marks a URL that gave no dump, as opposed to a dump that is wrong.
var ErrFetch = errors.New("cannot fetch")

func isURL(source string) bool {
	return strings.HasPrefix(source, "http://") || strings.HasPrefix(source, "https://")
}

// fetch scrapes a URL once, within the limits of time and size.
func (r *reader) fetch(ctx context.Context, source string) error {
	address, err := url.Parse(source)
	if err != nil {
		return fmt.Errorf("not a URL: %w", errors.Unwrap(err)) // The wrapper would repeat a password.
	}
	name := address.Redacted()

	ctx, cancel := context.WithTimeoutCause(ctx, r.Timeout,
		fmt.Errorf("%w all of it within %s; raise --timeout", ErrFetch, model.Duration(r.Timeout)))
	defer cancel()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source, nil)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	request.Header.Set("Accept", "application/openmetrics-text;version=1.0.0;escaping=allow-utf-8,"+
		"text/plain;version=1.0.0;escaping=allow-utf-8;q=0.8,text/plain;version=0.0.4;q=0.5,*/*;q=0.1")

	response, err := http.DefaultClient.Do(request)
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

	body, err := decompressed(response.Body)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}

	err = r.addDump(ctx, name, "url", http.MaxBytesReader(nil, io.NopCloser(body), r.MaxBytes))
	if tooLarge := new(*http.MaxBytesError); errors.As(err, tooLarge) {
		return fmt.Errorf("%w %s: it is larger than %s; raise --max-size", ErrFetch, name, humanize.IBytes(uint64(r.MaxBytes)))
	}

	return err
}
