package main

import "testing"

func TestAReportsCommandLineIsQuotedAndHoldsNoSecret(t *testing.T) {
	got := commandLine([]string{
		"inspect", "--prometheus", "https://me:p@ss@host/path?key=secret", "--header", "Authorization: secret", "--user=me:secret", "--match", `{job="it's"}`,
	})

	want := `watchbill inspect --prometheus 'https://REDACTED@host/path?REDACTED' --header REDACTED --user=REDACTED --match '{job="it'\''s"}'`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
