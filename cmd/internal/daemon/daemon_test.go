package daemon

import (
	"net"
	"os"
	"path/filepath"
	"testing"
)

func TestTheURLIsOneThatABrowserCanOpen(t *testing.T) {
	for _, test := range []struct{ ip, config, want string }{
		{"127.0.0.1", "", "http://127.0.0.1:9478/"},
		{"::1", "basic_auth_users: {someone: hash}", "http://[::1]:9478/"},
		{"::", "tls_server_config: {cert_file: node.pem, key_file: node-key.pem}", "https://localhost:9478/"},
	} {
		d := Daemon{WebConfigFile: filepath.Join(t.TempDir(), "web.yaml")}
		if err := os.WriteFile(d.WebConfigFile, []byte(test.config), 0o600); err != nil {
			t.Fatal(err)
		}

		if got := d.url(&net.TCPAddr{IP: net.ParseIP(test.ip), Port: 9478}); got != test.want {
			t.Errorf("got %s, want %s", got, test.want)
		}
	}
}
