package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/prometheus/common/config"
	"github.com/prometheus/sigv4"
	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v2"

	"github.com/watchbill/watchbill/internal/promapi"
)

// prometheusFlags say how to reach a Prometheus query API. Their values can be
// secrets, so they are checked here and not by pflag, whose errors repeat them.
type prometheusFlags struct {
	url, configFile string
	headers         []string
}

func (f *prometheusFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()

	flags.StringVar(&f.url, "prometheus", "", "the `URL` of a Prometheus, Thanos, Mimir or VictoriaMetrics query API, which is only read")
	flags.StringVar(&f.configFile, "http.config.file", "",
		"a `file` of credentials and TLS settings for the server, as promtool takes, or with sigv4 for Amazon")
	flags.StringArrayVar(&f.headers, "header", nil, "a header for each request to the server, as `'Name: value'`; may repeat")
}

// client returns the server's client, or nil if no server was named.
func (f *prometheusFlags) client(cmd *cobra.Command) (*promapi.Client, error) {
	if f.url == "" {
		if f.configFile != "" || len(f.headers) > 0 {
			return nil, badInput(errors.New("--http.config.file and --header need --prometheus"))
		}

		return nil, nil
	}

	settings, err := httpSettings(cmd, f.url, f.configFile, f.headers)
	if err != nil {
		return nil, badInput(err)
	}

	client, err := promapi.New(settings)
	if err != nil {
		return nil, badInput(fmt.Errorf("--prometheus: %w", err))
	}

	return client, nil
}

var (
	headerLine = regexp.MustCompile(`^\s*([\w.-]+):\s*([^\r\n]*?)\s*$`)

	// yamlDetail matches the values and the Go types in the YAML decoder's complaints.
	yamlDetail = regexp.MustCompile("(?s) `.*`| (in type|into) [\\w.*\\[\\]]+")
)

// An httpFile has promtool's format, and the sigv4 block of Prometheus's remote_write.
type httpFile struct {
	HTTP  config.HTTPClientConfig `yaml:",inline"`
	SigV4 *sigv4.SigV4Config      `yaml:"sigv4"`
}

// httpSettings reads an [httpFile], if one is named, and headers.
func httpSettings(cmd *cobra.Command, url, configFile string, headers []string) (promapi.Config, error) {
	settings := promapi.Config{URL: url, Header: http.Header{}}

	for i, line := range headers {
		parts := headerLine.FindStringSubmatch(line)
		if parts == nil {
			return promapi.Config{}, fmt.Errorf("--header number %d is not written as 'Name: value'", i+1)
		}

		settings.Header.Add(parts[1], parts[2])
	}

	if configFile == "" {
		return settings, nil
	}

	text, err := os.ReadFile(configFile)
	if err != nil {
		return promapi.Config{}, fmt.Errorf("--http.config.file: %w", err)
	}

	file := httpFile{HTTP: config.DefaultHTTPClientConfig}

	err = yaml.UnmarshalStrict(text, &file)
	if err == nil {
		err = file.HTTP.Validate()
	}
	if err != nil {
		return promapi.Config{}, fmt.Errorf("%s: %s", configFile, strings.Join(strings.Fields(yamlDetail.ReplaceAllString(err.Error(), "")), " "))
	}

	file.HTTP.SetDirectory(filepath.Dir(configFile))
	settings.HTTP, settings.SigV4 = &file.HTTP, file.SigV4

	return settings, spareNamed(cmd, configFile, secretFiles(settings.HTTP))
}

// secretFiles returns the files that a configuration names, among empty names.
func secretFiles(c *config.HTTPClientConfig) []string {
	basic, bearer := cmp.Or(c.BasicAuth, &config.BasicAuth{}), cmp.Or(c.Authorization, &config.Authorization{})
	oauth := cmp.Or(c.OAuth2, &config.OAuth2{})

	files := []string{
		basic.UsernameFile, basic.PasswordFile, bearer.CredentialsFile, oauth.ClientSecretFile, oauth.ClientCertificateKeyFile,
	}

	for _, tls := range []config.TLSConfig{c.TLSConfig, oauth.TLSConfig} {
		files = append(files, tls.CAFile, tls.CertFile, tls.KeyFile)
	}

	for _, header := range cmp.Or(c.HTTPHeaders, &config.Headers{}).Headers {
		files = append(files, header.Files...)
	}

	return files
}
