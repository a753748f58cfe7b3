package cli

import (
	"fmt"
	"net/http"

	"github.com/prometheus/common/config"
	"github.com/prometheus/common/version"
)

// httpFlags configure the client of a command that asks a server.
type httpFlags struct{ configFile string }

func (f *httpFlags) add(cmd flagAdder) {
	cmd.Flag("http.config.file", "Read the HTTP client's settings for authentication and TLS from this file. It has the same format as promtool's.").
		PlaceHolder("FILE").SetValue(nonEmpty(&f.configFile))
}

func (f *httpFlags) client() (*http.Client, error) {
	settings, err := f.settings()
	if err != nil {
		return nil, fmt.Errorf("--http.config.file: %w", err)
	}
	client, err := config.NewClientFromConfig(*settings, program, config.WithUserAgent(program+"/"+version.Version))
	if err != nil {
		return nil, fmt.Errorf("--http.config.file: %w", err)
	}
	return client, nil
}

func (f *httpFlags) settings() (*config.HTTPClientConfig, error) {
	if f.configFile != "" {
		settings, _, err := config.LoadHTTPConfigFile(f.configFile)
		return settings, err
	}
	settings := config.DefaultHTTPClientConfig
	settings.ProxyFromEnvironment = true
	return &settings, nil
}
