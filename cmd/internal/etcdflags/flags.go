// Package etcdflags gives every binary etcdctl's connection flags, and a client from them.
//
// A connection that cannot be made ends in a plain error that names its cause, and no error or log
// line holds the password.
package etcdflags

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/watchbill/watchbill/cmd/internal/environment"
	"github.com/watchbill/watchbill/fleet/store"
)

// Flags say how to reach a fleet. Call Register, then Resolve once the command line is parsed, then the rest.
type Flags struct {
	// Endpoints is empty if none was given. The caller may then fill it in.
	Endpoints []string
	Prefix    string

	files          transport.TLSInfo
	user, password string
	dialTimeout    time.Duration

	tls   *tls.Config
	set   *pflag.FlagSet
	names []string
}

// Register adds the flags to a set.
func (f *Flags) Register(set *pflag.FlagSet) {
	own := pflag.NewFlagSet("etcd", pflag.ContinueOnError)
	own.StringSliceVar(&f.Endpoints, "endpoints", nil, "etcd's client `addresses`, with commas between")
	own.StringVar(&f.Prefix, "prefix", store.DefaultPrefix, "the fleet's key prefix in etcd")
	own.StringVar(&f.files.TrustedCAFile, "cacert", "", "verify etcd's certificates with this CA `file`")
	own.StringVar(&f.files.CertFile, "cert", "", "identify to etcd with this TLS certificate `file`")
	own.StringVar(&f.files.KeyFile, "key", "", "the key `file` of --cert")
	own.StringVar(&f.user, "user", "", "etcd user, as `name` or name:password")
	own.StringVar(&f.password, "password", "", "the password of --user; WATCHBILL_PASSWORD keeps it out of the process list")
	own.DurationVar(&f.dialTimeout, "dial-timeout", 5*time.Second, "how long etcd may take to answer at first")

	own.VisitAll(func(flag *pflag.Flag) { f.names = append(f.names, flag.Name) })
	set.AddFlagSet(own)
	f.set = set
}

// Resolve takes what the command line left out from WATCHBILL_<FLAG>, checks it all, and reads the TLS files.
// Any error is a fault in what the user gave.
func (f *Flags) Resolve() error {
	if err := environment.Read(f.set, f.names...); err != nil {
		return err
	}

	if _, err := store.New(nil, f.Prefix); err != nil {
		return err
	}

	if f.dialTimeout <= 0 {
		return errors.New("--dial-timeout must be above zero")
	}

	if err := f.resolveEndpoints(); err != nil {
		return err
	}

	if err := f.resolveUser(); err != nil {
		return err
	}

	return f.resolveTLS()
}

func (f *Flags) resolveEndpoints() error {
	// An unset variable in a script must not send it to another etcd.
	if len(f.Endpoints) == 0 && f.set.Changed("endpoints") {
		return errors.New("--endpoints is empty; give an address such as 127.0.0.1:2379, or leave the flag out")
	}

	if len(f.Endpoints) == 0 && (f.user != "" || f.hasTLSFiles()) {
		return errors.New("--cacert, --cert, --key and --user are for an outside etcd; give its --endpoints too")
	}

	if strings.Contains(strings.Join(f.Endpoints, ","), "@") {
		return errors.New("--endpoints takes no user or password; give them by --user and --password")
	}

	for i, endpoint := range f.Endpoints {
		endpoint = strings.TrimSuffix(strings.TrimSpace(endpoint), "/")
		f.Endpoints[i] = endpoint

		address := strings.TrimPrefix(strings.TrimPrefix(endpoint, "https://"), "http://")
		_, port, _ := net.SplitHostPort(address)
		socket := strings.HasPrefix(endpoint, "unix:") || strings.HasPrefix(endpoint, "unixs:")

		// etcd's client decides on TLS by the first endpoint alone, and drops it for http:// without a word.
		switch {
		case !socket && (port == "" || strings.Contains(address, "/")):
			return fmt.Errorf("endpoint %q: write host:port, http://host:port or https://host:port; etcd's usual port is 2379", endpoint)
		case f.hasTLSFiles() && strings.HasPrefix(endpoint, "http://"):
			return fmt.Errorf("endpoint %q would not use TLS; write https://, or leave out --cacert, --cert and --key", endpoint)
		case !f.hasTLSFiles() && strings.HasPrefix(endpoint, "https://") != strings.HasPrefix(f.Endpoints[0], "https://"):
			return fmt.Errorf("endpoints %q and %q differ in TLS; write https:// for all or for none", f.Endpoints[0], endpoint)
		}
	}

	return nil
}

func (f *Flags) resolveUser() error {
	if f.password == "" {
		f.user, f.password, _ = strings.Cut(f.user, ":")
	}

	switch {
	case strings.Contains(f.user, ":"):
		return errors.New("there are two passwords; give either --user name:password, or --user name and --password")
	case f.user == "" && f.password != "":
		return errors.New("a password needs a --user")
	case f.user != "" && f.password == "":
		return fmt.Errorf("user %q needs a password; set WATCHBILL_PASSWORD, or give --password", f.user)
	}

	return nil
}

func (f *Flags) hasTLSFiles() bool {
	return f.files.TrustedCAFile != "" || !f.files.Empty()
}

func (f *Flags) resolveTLS() (err error) {
	if !f.hasTLSFiles() {
		return nil
	}

	if (f.files.CertFile == "") != (f.files.KeyFile == "") {
		return errors.New("--cert and --key go together; give both")
	}

	if f.tls, err = f.files.ClientConfig(); err != nil {
		return fmt.Errorf("read --cacert, --cert and --key: %w", err)
	}

	if f.files.TrustedCAFile != "" && f.tls.RootCAs.Equal(x509.NewCertPool()) {
		return fmt.Errorf("--cacert %s holds no certificate; give a PEM file", f.files.TrustedCAFile)
	}

	return nil
}

// Config returns the client's configuration, for a caller that adds to it.
func (f *Flags) Config() clientv3.Config {
	config := f.anonymousConfig()
	config.Username, config.Password = f.user, f.password
	config.DialOptions = append(config.DialOptions, grpc.WithChainUnaryInterceptor(f.loginAfresh))

	return config
}

func (f *Flags) anonymousConfig() clientv3.Config {
	// gRPC would wait up to two minutes to dial again, which is many leases.
	reconnect := grpc.ConnectParams{
		Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
		MinConnectTimeout: f.dialTimeout + time.Second, // so that Connect can tell silence from a refusal
	}

	return clientv3.Config{
		Endpoints:            f.Endpoints,
		TLS:                  f.tls,
		DialTimeout:          f.dialTimeout,
		DialKeepAliveTime:    10 * time.Second,
		DialKeepAliveTimeout: 3 * time.Second,
		DialOptions:          []grpc.DialOption{grpc.WithConnectParams(reconnect)},
		Logger:               zap.NewNop(),
	}
}
