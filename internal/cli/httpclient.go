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
	cmd.Flag("http.config.file", "HTTP client configuration for authentication and TLS, as for promtool.").
		PlaceHolder("FILE").SetValue(nonEmpty(&f.configFile))
}

func (f *httpFlags) client() (client *http.Client, err error) {
	settings := new(config.DefaultHTTPClientConfig)
	settings.ProxyFromEnvironment = true
	if f.configFile != "" {
		settings, _, err = config.LoadHTTPConfigFile(f.configFile)
	}
	if err == nil {
		client, err = config.NewClientFromConfig(*settings, program, config.WithUserAgent(program+"/"+version.Version))
	}
	if err != nil {
		return nil, fmt.Errorf("--http.config.file: %w", err)
	}
	return client, nil
}
